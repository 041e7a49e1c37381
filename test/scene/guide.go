package scene

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName  = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)
	// builds matches commands that need the repository and no cluster. The tests in docs check those.
	builds = regexp.MustCompile(`^((make|GOTOOLCHAIN=\S+ go) .*\n)+$`)
)

// Guide is a page of the manual, which a test follows as its reader would: in the App's namespace, and in a folder that has the repository's manifests.
type Guide struct {
	// Dir is where its files are saved and its commands run.
	Dir string
	app *App
	// unfollowed has the code blocks of each section that has commands. The first section's heading is "".
	unfollowed map[string][][]string
}

// Guide opens a page, every command of which the test must then run. The replacements
// are pairs of a placeholder in it, such as a host, and what the lab has in its place.
func (a *App) Guide(page string, replacements ...string) *Guide {
	a.T.Helper()
	text, err := os.ReadFile(filepath.Join(a.Lab.Root, "docs", page))
	require.NoError(a.T, err)
	g := &Guide{a.T.TempDir(), a, map[string][][]string{}}
	for section := range strings.SplitSeq("\n"+strings.NewReplacer(replacements...).Replace(string(text)), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		blocks := slices.DeleteFunc(codeBlock.FindAllStringSubmatch(section, -1), func(block []string) bool { return builds.MatchString(block[2]) })
		if slices.ContainsFunc(blocks, func(block []string) bool { return block[1] == "sh" }) {
			g.unfollowed[heading] = blocks
		}
	}
	for _, folder := range []string{"manifests", "examples"} {
		require.NoError(a.T, os.CopyFS(filepath.Join(g.Dir, folder), os.DirFS(filepath.Join(a.Lab.Root, folder))))
	}
	require.NoError(a.T, lab.WriteKubeconfig(filepath.Join(g.Dir, "kubeconfig"), a.Lab.Config.Host, a.Lab.Config.BearerToken, a.Namespace))
	a.T.Cleanup(func() {
		if !a.T.Failed() {
			assert.Empty(a.T, slices.Sorted(maps.Keys(g.unfollowed)), "sections of %s whose commands were not run", page)
		}
	})
	return g
}

// Follow saves each file of a section and runs each of its commands, and returns what they print.
// After each block of commands it calls the next of the checks.
func (g *Guide) Follow(heading string, checks ...func()) (printed string) {
	g.app.T.Helper()
	require.NotEmpty(g.app.T, g.unfollowed[heading], "no section %q with commands", heading)
	for _, block := range g.unfollowed[heading] {
		if name := fileName.FindStringSubmatch(block[2]); name != nil {
			require.NoError(g.app.T, os.WriteFile(filepath.Join(g.Dir, name[1]), []byte(block[2]), 0o600))
		} else if block[1] == "sh" {
			if printed += g.run(block[2]); len(checks) > 0 {
				checks[0]()
				checks = checks[1:]
			}
		}
	}
	delete(g.unfollowed, heading)
	require.Empty(g.app.T, checks, "section %q has fewer blocks of commands than checks", heading)
	return printed
}

func (g *Guide) run(commands string) string {
	g.app.T.Helper()
	root := g.app.Lab.Root
	shell := exec.CommandContext(g.app.Ctx(), "bash", "-e", "-o", "pipefail", "-c", commands)
	shell.Dir = g.Dir
	shell.Env = []string{"HOME=" + g.Dir, "KUBECONFIG=" + filepath.Join(g.Dir, "kubeconfig"), "PATH=" + root + "/bin:" + root + "/.tools/bin:" + os.Getenv("PATH")}
	out, err := shell.CombinedOutput()
	require.NoError(g.app.T, err, "%s%s", commands, out)
	return string(out)
}
