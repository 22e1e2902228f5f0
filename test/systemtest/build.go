package systemtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
)

var isRaceEnabled = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

func newBuildCommand(dir string, flags ...string) []string {
	return slices.Concat([]string{"go", "build", "-buildvcs=false", "-o", dir + "/"}, flags, []string{"./cmd/..."})
}

var buildPrograms = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(redistest.Root(), "bin", "test")
	if isRaceEnabled {
		dir += "-race"
	}
	// With the same -race flag as the test binary, most packages are already in the build cache.
	cmd := redistest.Command(newBuildCommand(dir, fmt.Sprint("-race=", isRaceEnabled))...)
	cmd.Dir = redistest.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir, nil
})

// Binary returns the path of the program name, built with the race detector if the test is.
func Binary(t testing.TB, name string) string {
	t.Helper()
	dir, err := buildPrograms()
	require.NoError(t, err)
	return filepath.Join(dir, name)
}

// Format1 is the commit of the release that wrote the first stored format.
const Format1 = "c04a743"

var releaseBuildMutex sync.Mutex

// BuildRelease builds the programs of an earlier commit, and returns a Setup.Bin.
func BuildRelease(t testing.TB, commit string) string {
	t.Helper()
	if exec.Command("git", "-C", redistest.Root(), "cat-file", "-e", commit).Run() != nil {
		t.Skip("this checkout has no history: clone it in full")
	}
	releaseBuildMutex.Lock()
	defer releaseBuildMutex.Unlock()
	// The source directory is fixed, because the build cache is keyed by path.
	source := filepath.Join(redistest.Root(), "bin", "_"+commit)
	archive := filepath.Join(source, "source.tar")
	bin := filepath.Join(source, "optimised")
	var flags []string
	if _, isTest := t.(*testing.T); isTest { // The release has older dependencies, which these flags from .ci/run compile fastest.
		bin = filepath.Join(source, "quick")
		flags = []string{"-trimpath", "-gcflags=all=-dwarf=false -l"}
	}
	require.NoError(t, os.MkdirAll(source, 0o700))
	for _, args := range [][]string{
		{"git", "-C", redistest.Root(), "archive", "-o", archive, commit}, {"tar", "-xf", archive}, newBuildCommand(bin, flags...),
	} {
		cmd := redistest.Command(args...)
		cmd.Dir = source
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%v: %s", args, output)
	}
	return bin
}
