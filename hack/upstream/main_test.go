package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/internal/install"
)

const ourRoot = "../.."

// checkout makes a temporary repository of the parts of the engine's module that the patch touches.
func checkout(t *testing.T) repository {
	t.Helper()
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		t.Setenv("GIT_"+role+"_NAME", "test")
		t.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	module, err := install.ModuleDir(t.Context(), theirModule)
	require.NoError(t, err)
	repo := repository{t.TempDir()}
	for _, dir := range []string{"rollout", "controller", "pkg/apis", mainDir, "manifests/role"} {
		require.NoError(t, os.CopyFS(filepath.Join(repo.dir, dir), os.DirFS(filepath.Join(module, dir))))
	}
	for _, file := range []string{"go.mod", "go.sum", "mkdocs.yml"} {
		content, err := os.ReadFile(filepath.Join(module, file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(repo.dir, file), content, 0o600))
	}
	repo.must(t, "init")
	repo.must(t, "add", ".")
	repo.must(t, "commit", "-m", "base")
	return repo
}

func (r repository) must(t *testing.T, args ...string) string {
	t.Helper()
	out, err := r.git(t.Context(), args...)
	require.NoError(t, err)
	return out
}

func TestTheBranchHasTwoCommitsThatStandAlone(t *testing.T) {
	repo := checkout(t)
	require.NoError(t, patch(t.Context(), ourRoot, repo.dir))
	assert.Regexp(t, `^feat\(openshift\).*\nfeat\(nginx\).*\nbase\n$`, repo.must(t, "log", "--format=%s", branch))
	assert.Empty(t, repo.must(t, "status", "--porcelain"))

	first, second := repo.must(t, "diff", "--name-only", "HEAD~2", "HEAD~1"), repo.must(t, "diff", "--name-only", "HEAD~1", "HEAD")
	assert.NotContains(t, first, "openshift")
	listed := repo.must(t, "show", "HEAD:internal/registry/registry.go")
	assert.Contains(t, listed, "{\n\tnginx.Registration,\n\topenshift.Registration,\n}")
	assert.NotContains(t, listed, "gateway", "upstream has a plugin for that")
	assert.Contains(t, first, "rollout/trafficrouting/nginx/property_test.go")
	assert.Contains(t, second, "rollout/trafficrouting/openshift/generated_test.go")
	for _, absent := range [][]string{{ourModule, "HEAD"}, {`"unsafe"`, "HEAD", "--", "controller", "rollout"}, {"github.com/openshift/", "HEAD~1"}} {
		_, err := repo.git(t.Context(), append([]string{"grep", "--quiet"}, absent...)...)
		require.Error(t, err, "%v was found", absent)
	}
	assert.Contains(t, repo.must(t, "show", "HEAD:"+typesDir+"/types.go"), `protobuf:"bytes,12,opt,name=openshift"`)
	assert.ErrorContains(t, patch(t.Context(), ourRoot, repo.dir), "already has a branch")
}

func TestACheckoutThatDoesNotFitIsLeftUntouched(t *testing.T) {
	require.ErrorContains(t, patch(t.Context(), ourRoot, t.TempDir()), "is not the top folder")

	repo := checkout(t)
	path := filepath.Join(repo.dir, "rollout", "service.go")
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(source, []byte("reconcilePingAndPongService"), []byte("renamed")), 0o600))
	require.ErrorContains(t, patch(t.Context(), ourRoot, repo.dir), "uncommitted changes")

	repo.must(t, "commit", "--all", "-m", "rename")
	require.ErrorContains(t, patch(t.Context(), ourRoot, repo.dir), "rolloutContext.reconcilePingAndPongService is no longer declared in rollout")
	assert.Empty(t, repo.must(t, "status", "--porcelain")+repo.must(t, "branch", "--list", branch))
}
