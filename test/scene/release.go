package scene

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// NeedsLastRelease returns the source of the last release, which `make released` takes from the repository's
// history. Where there is none, as in a shallow clone, that target warns and the test is skipped.
func NeedsLastRelease(t testing.TB, root string) string {
	t.Helper()
	dir := filepath.Join(root, ".tools", "released")
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err != nil {
		t.Skip("the last release is not at hand; run `make released` in a clone with its history")
	}
	return dir
}

var flagLine = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+)(?:\[=true\|false\])?( \w+)?  .*?( \(default .*\))?$`)

// Flags returns the type and the default of each flag in a program's help, by name.
func Flags(help string) map[string]string {
	flags := map[string]string{}
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		flags[match[1]] = match[2] + match[3]
	}
	return flags
}
