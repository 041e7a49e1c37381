package openshift

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func TestARouteIsTheSameOncePackedAndUnpacked(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme()))
	for range 200 {
		r := &route{}
		filler.Fill(r)
		assert.True(t, equality.Semantic.DeepEqual(r, protobuf.Decode(protobuf.Encode(r))), "%+v", r)
	}
}
