package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/internal/install"
	"github.com/rollouts-edge/rollouts-edge/internal/registry"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// series has a folder for each commit, with its message and the files that it adds.
//
//go:embed series
var series embed.FS

func text(name string) string {
	content, err := series.ReadFile("series/" + name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(content)
}

// addFiles creates the files in a commit's folder.
func addFiles(commit string) change {
	return func(theirs *tree, _ string) error {
		return fs.WalkDir(series, "series/"+commit, func(name string, _ fs.DirEntry, err error) error {
			if file, isSource := strings.CutSuffix(strings.TrimPrefix(name, "series/"+commit+"/"), ".txt"); isSource {
				return theirs.create(file, []byte(text(commit+"/"+file+".txt")))
			}
			return err
		})
	}
}

// copyGo copies our files that match a pattern, tests too, to the same paths under their module. The exceptions are starts of file names.
func copyGo(pattern string, except ...string) change {
	return func(theirs *tree, ours string) error {
		found, err := filepath.Glob(filepath.Join(ours, pattern))
		if err != nil || len(found) == 0 {
			return fmt.Errorf("this repository has no %s; run make in its top folder", pattern)
		}
		for _, file := range found {
			if slices.ContainsFunc(except, func(start string) bool { return strings.HasPrefix(filepath.Base(file), start) }) {
				continue
			}
			source, err := os.ReadFile(file)
			if err == nil {
				source, err = asTheirs(path.Dir(pattern), source)
			}
			if err == nil {
				err = theirs.create(path.Join(path.Dir(pattern), filepath.Base(file)), source)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
		return nil
	}
}

// theirNames replaces our module and the names that carry this project's.
var theirNames = strings.NewReplacer(
	ourModule+"/", theirModule+"/", routing.Domain, "traffic.rollouts.argoproj.io", core.FieldManager, "argo-rollouts-traffic",
	"rollouts_edge_", "rollout_traffic_", "RolloutsEdge", "InProcess",
)

func asTheirs(dir string, source []byte) ([]byte, error) {
	return omit([]byte(theirNames.Replace(string(source))), slices.Concat(omitted[""], omitted[dir]))
}

// movePackage moves one of their packages, and updates its importers.
func movePackage(from, to string) change {
	return func(theirs *tree, _ string) error {
		if len(theirs.list(func(name string) bool { return path.Dir(name) == from })) == 0 {
			return fmt.Errorf("there is no package %s", from)
		}
		oldImport, newImport := []byte(`"`+theirModule+"/"+from+`"`), []byte(`"`+theirModule+"/"+to+`"`)
		for _, name := range theirs.list(func(name string) bool { return strings.HasSuffix(name, ".go") }) {
			source, err := theirs.read(name)
			if err != nil {
				return err
			}
			if path.Dir(name) == from {
				theirs.remove(name)
				theirs.write(path.Join(to, path.Base(name)), source)
			} else if bytes.Contains(source, oldImport) {
				if source, err = format.Source(bytes.ReplaceAll(source, oldImport, newImport)); err != nil {
					return err
				}
				theirs.write(name, source)
			}
		}
		return nil
	}
}

// requireModules adds modules at the versions, and with the checksums, that this repository has.
func requireModules(modules ...string) change {
	return func(theirs *tree, ours string) error {
		ourMod, modErr := os.ReadFile(filepath.Join(ours, "go.mod"))
		ourSums, sumErr := os.ReadFile(filepath.Join(ours, "go.sum"))
		theirMod, theirModErr := theirs.read("go.mod")
		theirSums, theirSumErr := theirs.read("go.sum")
		from, fromErr := modfile.Parse("go.mod", ourMod, nil)
		to, toErr := modfile.Parse("go.mod", theirMod, nil)
		if err := errors.Join(modErr, sumErr, theirModErr, theirSumErr, fromErr, toErr); err != nil {
			return err
		}
		sums, required := slices.Collect(strings.Lines(string(theirSums))), slices.Clone(to.Require)
		for _, ours := range from.Require {
			if !slices.Contains(modules, ours.Mod.Path) {
				continue
			}
			required = append(required, &modfile.Require{Mod: ours.Mod})
			for line := range strings.Lines(string(ourSums)) {
				if strings.HasPrefix(line, ours.Mod.Path+" "+ours.Mod.Version) {
					after := slices.IndexFunc(sums, func(other string) bool { return other > line })
					sums = slices.Insert(sums, max(after, 0), line)
				}
			}
		}
		to.SetRequireSeparateIndirect(required)
		to.Cleanup()
		theirs.write("go.mod", modfile.Format(to.Syntax))
		theirs.write("go.sum", []byte(strings.Join(sums, "")))
		return nil
	}
}

// register grants a router's permissions, and gives it its line in the registry.
func register(router core.Registration) change {
	return func(theirs *tree, ours string) error {
		if err := grant(router.Permissions)(theirs, ours); err != nil {
			return err
		}
		const name = "internal/registry/registry.go"
		source, err := os.ReadFile(filepath.Join(ours, name))
		if err != nil {
			return err
		}
		for _, later := range registry.All[1+slices.IndexFunc(registry.All, func(each core.Registration) bool { return each.Package == router.Package }):] {
			source = regexp.MustCompile(`(?m)^.*\b`+later.Package+`("|\.\w+,)\n`).ReplaceAll(source, nil)
		}
		source, err = asTheirs(path.Dir(name), source)
		theirs.write(name, source)
		return err
	}
}

// grant appends rules to the controller's role, except those that are opt-in.
func grant(permissions []core.Permission) change {
	var rules string
	for _, permission := range permissions {
		if permission.OptIn == "" {
			rules += fmt.Sprintf("# %s\n- %s\n", permission.Why, install.Rule(permission))
		}
	}
	return func(theirs *tree, _ string) error {
		const name = "manifests/role/argo-rollouts-clusterrole.yaml"
		role, err := theirs.read(name)
		if err != nil {
			return err
		}
		role = append(append(bytes.TrimRight(role, "\n"), '\n'), rules...)
		if _, err := yaml.YAMLToJSONStrict(role); err != nil {
			return fmt.Errorf("%s no longer ends with its rules: %w", name, err)
		}
		theirs.write(name, role)
		return nil
	}
}

var (
	forOurImage = regexp.MustCompile(`(?s)\n## See also\n.*`)
	navEntry    = regexp.MustCompile(`(?m)^( *- ).*features/traffic-management/nginx\.md\n`)
)

// addPage copies one of our pages, without its last section, which links to our others, and lists it after their NGINX page.
func addPage(page, name, title string) change {
	return func(theirs *tree, ours string) error {
		content, pageErr := os.ReadFile(filepath.Join(ours, "docs", page))
		nav, navErr := theirs.read("mkdocs.yml")
		if err := errors.Join(pageErr, navErr); err != nil {
			return err
		}
		if len(navEntry.FindAll(nav, -1)) != 1 {
			return errors.New("mkdocs.yml no longer lists features/traffic-management/nginx.md once")
		}
		at := "features/traffic-management/" + name
		theirs.write("mkdocs.yml", navEntry.ReplaceAll(nav, []byte("${0}${1}"+title+": "+at+"\n")))
		own := forOurImage.ReplaceAllString(string(content), "")
		return theirs.create("docs/"+at, []byte(theirNames.Replace(own)))
	}
}
