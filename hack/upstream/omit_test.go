package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSmallestPartThatMentionsANameGoes(t *testing.T) {
	got, err := omit([]byte(`package p

import (
	"fmt"
	"time"
)

type T struct {
	a int
	// extra is for us alone.
	extra time.Duration
	b     int
}

// Old is old.
//
// Deprecated: use f.
func Old() {}

func helper(t T) { fmt.Println(t.extra) }

func f(t T, b bool) T {
	if b && t.extra > 0 || t.a > 0 {
		t.extra++ // why
		fmt.Println()
	} else if t.extra == 0 {
		t.a++
	}
	return T{extra: 1, a: 2}
}
`), []string{"extra", "T.b"})
	require.NoError(t, err)
	assert.Equal(t, `package p

import (
	"fmt"
)

type T struct {
	a int
}

func f(t T, b bool) T {
	if b || t.a > 0 {
		fmt.Println()
	}
	return T{a: 2}
}
`, string(got))
}
