package scene

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName  = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)
)

// Guide is a page of the manual, which a test follows as its reader would: in the App's namespace, and in a folder that has the repository's manifests.
type Guide struct {
	app       *App
	text, dir string
}

// Guide opens a page. The replacements are pairs of a placeholder in it, such as a host, and what the lab has in its place.
func (a *App) Guide(page string, replacements ...string) *Guide {
	a.T.Helper()
	text, err := os.ReadFile(filepath.Join(a.Lab.Root, "docs", page))
	require.NoError(a.T, err)
	g := &Guide{a, strings.NewReplacer(replacements...).Replace(string(text)), a.T.TempDir()}
	require.NoError(a.T, os.Symlink(filepath.Join(a.Lab.Root, "manifests"), filepath.Join(g.dir, "manifests")))
	require.NoError(a.T, lab.WriteKubeconfig(filepath.Join(g.dir, "kubeconfig"), a.Lab.Config.Host, a.Lab.Config.BearerToken, a.Namespace))
	return g
}

// Follow saves each file of a section and runs each of its commands, and returns what they print.
// After each block of commands it calls the next of the checks.
func (g *Guide) Follow(heading string, checks ...func()) (printed string) {
	g.app.T.Helper()
	_, section, found := strings.Cut(g.text, "\n## "+heading+"\n")
	require.True(g.app.T, found, "no section %q", heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		if name := fileName.FindStringSubmatch(block[2]); name != nil {
			require.NoError(g.app.T, os.WriteFile(filepath.Join(g.dir, name[1]), []byte(block[2]), 0o600))
		} else if block[1] == "sh" {
			if printed += g.run(block[2]); len(checks) > 0 {
				checks[0]()
				checks = checks[1:]
			}
		}
	}
	require.Empty(g.app.T, checks, "section %q has fewer blocks of commands than checks", heading)
	return printed
}

func (g *Guide) run(commands string) string {
	g.app.T.Helper()
	root := g.app.Lab.Root
	shell := exec.CommandContext(g.app.Ctx(), "bash", "-e", "-o", "pipefail", "-c", commands)
	shell.Dir = g.dir
	shell.Env = []string{"HOME=" + g.dir, "KUBECONFIG=" + filepath.Join(g.dir, "kubeconfig"), "PATH=" + root + "/bin:" + root + "/.tools/bin:" + os.Getenv("PATH")}
	out, err := shell.CombinedOutput()
	require.NoError(g.app.T, err, "%s%s", commands, out)
	return string(out)
}
