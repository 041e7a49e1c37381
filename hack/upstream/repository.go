package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const (
	ourModule   = "github.com/rollouts-edge/rollouts-edge"
	theirModule = "github.com/argoproj/argo-rollouts"
)

type repository struct{ dir string }

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", r.dir}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %s", args[0], r.dir, strings.TrimSpace(string(out)))
	}
	return string(out), nil
}

// load checks that the branches can be made, and returns the tracked files.
func (r repository) load(ctx context.Context, branches []branch) (*tree, error) {
	if module, _ := os.ReadFile(filepath.Join(r.dir, "go.mod")); modfile.ModulePath(module) != theirModule {
		return nil, fmt.Errorf("%s is not the top folder of %s; clone that, and name the clone", r.dir, theirModule)
	}
	status, err := r.git(ctx, "status", "--porcelain")
	if err != nil {
		return nil, err
	}
	if status != "" {
		return nil, fmt.Errorf("%s has uncommitted changes; commit or stash them first", r.dir)
	}
	for _, each := range branches {
		// A branch named fix would stand in the way of fix/one.
		for _, name := range []string{each.name, path.Dir(each.name)} {
			if _, err := r.git(ctx, "rev-parse", "--verify", "refs/heads/"+name); err == nil {
				return nil, fmt.Errorf("%s already has a branch %s; rename or delete it first", r.dir, name)
			}
		}
	}
	if _, err := r.git(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		return nil, err
	}
	listing, err := r.git(ctx, "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	t := &tree{dir: r.dir, files: map[string][]byte{}, edits: map[string][]byte{}}
	for path := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		t.files[path] = nil
	}
	return t, nil
}

// addBranch commits each set of edits on a new branch, and switches back.
func (r repository) addBranch(ctx context.Context, b branch, edits []map[string][]byte) error {
	if _, err := r.git(ctx, "switch", "--create", b.name, cmp.Or(b.parent, "HEAD")); err != nil {
		return err
	}
	for i, next := range b.commits {
		if err := r.commit(ctx, next.message(), edits[i]); err != nil {
			return err
		}
	}
	_, err := r.git(ctx, "checkout", "-")
	return err
}

func (r repository) commit(ctx context.Context, message string, edits map[string][]byte) error {
	for name, content := range edits {
		path := filepath.Join(r.dir, name)
		var err error
		if content == nil {
			err = os.Remove(path)
		} else {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, content, 0o644))
		}
		if err != nil {
			return err
		}
	}
	if _, err := r.git(ctx, append([]string{"add", "--all", "--force", "--"}, slices.Collect(maps.Keys(edits))...)...); err != nil {
		return err
	}
	_, err := r.git(ctx, "commit", "--quiet", "--message", message)
	return err
}

// tree is a checkout's files, with changes that are only in memory.
type tree struct {
	dir string
	// files has every path, with nil until its content is written.
	files map[string][]byte
	// edits holds the changes since the last commit, with nil for a removal.
	edits map[string][]byte
}

func (t *tree) read(path string) ([]byte, error) {
	content, known := t.files[path]
	if !known {
		return nil, fmt.Errorf("there is no %s", path)
	}
	if content != nil {
		return content, nil
	}
	return os.ReadFile(filepath.Join(t.dir, path))
}

func (t *tree) write(path string, content []byte) { t.files[path], t.edits[path] = content, content }

func (t *tree) create(path string, content []byte) error {
	if _, taken := t.files[path]; taken {
		return fmt.Errorf("%s exists already", path)
	}
	t.write(path, content)
	return nil
}

func (t *tree) remove(path string) {
	delete(t.files, path)
	t.edits[path] = nil
}

// list returns the paths that pass a test, in order.
func (t *tree) list(keep func(path string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.files)), func(path string) bool { return !keep(path) })
}

func (t *tree) clone() *tree {
	return &tree{dir: t.dir, files: maps.Clone(t.files), edits: map[string][]byte{}}
}

func (t *tree) takeEdits() map[string][]byte {
	edits := t.edits
	t.edits = map[string][]byte{}
	return edits
}
