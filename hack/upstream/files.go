package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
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
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

//go:embed templates
var templates embed.FS

func template(name string) string {
	content, err := templates.ReadFile("templates/" + name + ".txt")
	if err != nil {
		panic(err) // the names are constants
	}
	return string(content)
}

// addTemplate creates a file from the template that is named after its path.
func addTemplate(path string) change {
	return func(theirs *tree, _ string) error {
		return theirs.create(path, []byte(template(strings.ReplaceAll(path, "/", "-"))))
	}
}

// copyGo copies our files that match a pattern, tests too, to the same paths under their module.
func copyGo(pattern string) change {
	return func(theirs *tree, ours string) error {
		found, err := filepath.Glob(filepath.Join(ours, pattern))
		if err != nil || len(found) == 0 {
			return fmt.Errorf("this repository has no %s; run make in its top folder", pattern)
		}
		for _, file := range found {
			source, err := os.ReadFile(file)
			if err == nil {
				source, err = withTheirImports(source)
			}
			if err == nil {
				err = theirs.create(path.Join(path.Dir(pattern), filepath.Base(file)), source)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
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

// addRouter copies a router's package, grants its permissions, and gives it its line in the registry.
func addRouter(router core.Registration) change {
	return func(theirs *tree, ours string) error {
		err := errors.Join(copyGo("rollout/trafficrouting/"+router.Package+"/*.go")(theirs, ours), grant(router.Permissions)(theirs, ours))
		if err != nil {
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
		source, err = withTheirImports(source)
		theirs.write(name, source)
		return err
	}
}

func withTheirImports(source []byte) ([]byte, error) {
	return format.Source(bytes.ReplaceAll(source, []byte(`"`+ourModule+"/"), []byte(`"`+theirModule+"/")))
}

// grant appends rules to the controller's role.
func grant(permissions []core.Permission) change {
	var rules string
	for _, permission := range permissions {
		rules += fmt.Sprintf("# %s\n- %s\n", permission.Why, install.Rule(permission))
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
	localLink = regexp.MustCompile(`\[([^]]+)\]\([\w./-]+\.md[^)]*\)`)
	navEntry  = regexp.MustCompile(`(?m)^( *- ).*features/traffic-management/nginx\.md\n`)
)

// addPage copies one of our pages, without its links to the others, and lists it after their NGINX page.
func addPage(page, name, title string) change {
	return func(theirs *tree, ours string) error {
		text, pageErr := os.ReadFile(filepath.Join(ours, "docs", page))
		nav, navErr := theirs.read("mkdocs.yml")
		if err := errors.Join(pageErr, navErr); err != nil {
			return err
		}
		if len(navEntry.FindAll(nav, -1)) != 1 {
			return errors.New("mkdocs.yml no longer lists features/traffic-management/nginx.md once")
		}
		at := "features/traffic-management/" + name
		theirs.write("mkdocs.yml", navEntry.ReplaceAll(nav, []byte("${0}${1}"+title+": "+at+"\n")))
		return theirs.create("docs/"+at, localLink.ReplaceAll(text, []byte("$1")))
	}
}
