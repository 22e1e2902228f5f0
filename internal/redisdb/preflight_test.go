package redisdb_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// commandPatterns match the name of a command that runs inside a script, by the source file's extension.
var commandPatterns = map[string]*regexp.Regexp{
	".lua": regexp.MustCompile(`redis\.p?call\('(\w+)'`),
	".go":  regexp.MustCompile(`(?:\.Add\(|\[\]any\{)"([A-Z]+)"`),
}

// findScriptCommands returns a source file for each command that a script or a transaction uses.
func findScriptCommands(t *testing.T) map[string]string {
	t.Helper()
	pathsByCommand := map[string]string{}
	for _, directory := range []string{"../../dedupe", "../../tasks", ".."} {
		require.NoError(t, filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error {
			pattern := commandPatterns[filepath.Ext(path)]
			if err != nil || pattern == nil || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range pattern.FindAllSubmatch(source, -1) {
				pathsByCommand[string(match[1])] = path
			}
			return err
		}))
	}
	delete(pathsByCommand, "PUT") // commit.lua translates it to SET.
	return pathsByCommand
}

func TestPreflight_TriesEveryCommandOfScriptsAndTransactions(t *testing.T) {
	t.Parallel()
	preflightSource, err := os.ReadFile("lua/preflight.lua")
	require.NoError(t, err)
	pathsByCommand := findScriptCommands(t)
	for _, command := range []string{"HMGET", "LINSERT", "XADD"} {
		require.Contains(t, pathsByCommand, command, "commandPatterns no longer match the source")
	}
	for command, path := range pathsByCommand {
		require.True(t, strings.Contains(string(preflightSource), "'"+command+"'"), "%s uses %s, which preflight.lua lacks", path, command)
	}
}

// The workload in test/e2e does not reach every script of Asynq, such as those behind asynqmon's buttons.
func TestPreflight_TriesEveryCommandOfAsynqScripts(t *testing.T) {
	t.Parallel()
	preflightSource, err := os.ReadFile("lua/preflight.lua")
	require.NoError(t, err)
	directory, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/hibiken/asynq").Output()
	require.NoError(t, err)
	for _, name := range []string{"rdb.go", "inspect.go"} {
		source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(directory)), "internal", "rdb", name))
		require.NoError(t, err)
		matches := regexp.MustCompile(`redis\.p?call\("(\w+)"`).FindAllStringSubmatch(string(source), -1)
		require.NotEmpty(t, matches)
		for _, match := range matches {
			command := strings.ToUpper(match[1])
			isOptional := command == "MEMORY"
			require.True(t, isOptional || strings.Contains(string(preflightSource), "'"+command+"'"), "preflight.lua lacks %s", command)
		}
	}
}

func TestPreflight_NamesForbiddenCommands(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	conn := dial(t, server, redisdb.Config{})
	require.NoError(t, conn.Preflight(t.Context()))
	require.Empty(t, server.Client.Keys(t.Context(), "*{probe}*").Val())

	forbidden := []string{"LINSERT", "XADD", "XTRIM", "HSCAN", "SCAN", "HVALS", "ZREMRANGEBYRANK", "WAIT"}
	for _, command := range forbidden {
		server.Do("acl", "setuser", "default", "-"+command)
	}
	err := conn.Preflight(t.Context())
	for _, command := range forbidden {
		require.ErrorContains(t, err, " "+command+" (")
	}
}
