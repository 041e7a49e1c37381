// Command upstream makes a series of branches for pull requests in a clean argo-rollouts checkout.
// It works all changes out first, so a checkout that it cannot patch stays untouched. It builds nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	descriptions = "dist/upstream"

	nextSteps = `
Each fix stands alone. The first router has all fixes under it, and the second has the first.
The title and description of each pull request are in ` + descriptions + `. Nothing was built, and nothing is signed off.
In the checkout, on each branch that you send:

  go mod tidy && make codegen    # only for the routers; until then the CRD lacks their fields
  git commit --all --amend --no-edit
  git rebase --signoff BASE
`
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || os.Args[1] == "" {
		log.Fatal("name the checkout, as in: make upstream-patch CHECKOUT=../argo-rollouts")
	}
	if err := patch(context.Background(), ".", os.Args[1]); err != nil {
		log.Fatal(err)
	}
	if err := describe(descriptions); err != nil {
		log.Fatal(err)
	}
	for _, each := range branches() {
		fmt.Println("made", each.name)
	}
	fmt.Print(nextSteps)
}

// branch is one pull request. It starts at another of the series, or else where the checkout stands.
type branch struct {
	name, parent string
	commits      []commit
}

// commit is the name of a folder under series, and what else the commit does.
type commit struct {
	name    string
	changes []change
}

func (c commit) message() string { return text(c.name + "/message.md") }

// change alters the checkout's files in memory. ours is this repository.
type change func(theirs *tree, ours string) error

const nginxBranch, openShiftBranch = "feat/nginx-router", "feat/openshift-router"

func branches() (all []branch) {
	for _, fix := range fixes() {
		all = append(all, branch{"fix/" + fix.name, "", []commit{fix}})
	}
	return append(all, branch{nginxBranch, "", append(fixes(), nginxRouter()...)}, branch{openShiftBranch, nginxBranch, []commit{openShiftRouter()}})
}

// patch makes the branches, and leaves the checkout where it stood.
func patch(ctx context.Context, ours, checkout string) error {
	repo, all := repository{checkout}, branches()
	base, err := repo.load(ctx, all)
	if err != nil {
		return err
	}
	trees, edits := map[string]*tree{"": base}, map[string][]map[string][]byte{}
	for _, each := range all {
		theirs := trees[each.parent].clone()
		for _, next := range each.commits {
			var errs []error
			for _, change := range append(next.changes, addFiles(next.name)) {
				errs = append(errs, change(theirs, ours))
			}
			if err := errors.Join(errs...); err != nil {
				return fmt.Errorf("%s is untouched, since it differs from what the commit %q expects; update hack/upstream, or check out the release in go.mod:\n%w", checkout, next.name, err)
			}
			edits[each.name] = append(edits[each.name], theirs.takeEdits())
		}
		trees[each.name] = theirs
	}
	for _, each := range all {
		if err := repo.addBranch(ctx, each, edits[each.name]); err != nil {
			return err
		}
	}
	return nil
}

// describe writes each pull request's title and description, which are those of its last commit. GitHub would keep the commit's line breaks.
func describe(dir string) error {
	errs := []error{os.MkdirAll(dir, 0o750)}
	unwrap := strings.NewReplacer("\n\n", "\n\n", "\n- ", "\n- ", "\n  ", " ", "\n", " ")
	for i, each := range branches() {
		description := unwrap.Replace(strings.TrimSpace(each.commits[len(each.commits)-1].message())) + "\n"
		errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d-%s.md", i+1, path.Base(each.name))), []byte(description), 0o644))
	}
	return errors.Join(errs...)
}
