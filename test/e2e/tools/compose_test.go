//go:build tools

package tools

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

type composeService struct {
	Command     []string
	Environment map[string]string
	Restart     string
	StopSignal  string `yaml:"stop_signal"`
	Logging     struct{ Options map[string]string }
}

func TestCompose_ResolvesToAValidConfig(t *testing.T) {
	t.Parallel()
	compose := []string{"docker", "compose"}
	if exec.Command("docker", "compose", "version").Run() != nil {
		compose = []string{"docker-compose"}
	}
	compose = append(compose, "--env-file", writeFile(t, filepath.Join(t.TempDir(), "empty"), ""), "-f",
		filepath.Join(redistest.Root(), "deploy", "compose.yaml"), "config")
	require.Error(t, redistest.Command(compose...).Run(), "there are no default passwords")

	var env []string
	for _, assignment := range regexp.MustCompile(`(?m)^[A-Z_]+=`).FindAllString(readRepositoryFile(t, "docs/deployment.md"), -1) {
		env = append(env, assignment+"0123456789abcdef")
	}
	env = append(env, "VERIFYONCE_SECRET="+systemtest.Secret, "VENDOR_ENDPOINT=https://vendor.example/")
	var resolved struct{ Services map[string]composeService }
	require.NoError(t, yaml.Unmarshal([]byte(runCommand(t, ".", env, compose...)), &resolved))
	for name, service := range resolved.Services {
		require.Equal(t, "always", service.Restart, "%s must still restart after `docker kill -s HUP`", name)
		require.Equal(t, "SIGTERM", service.StopSignal, "%s must still restart after `docker kill -s HUP`", name)
		require.NotEmpty(t, service.Logging.Options["max-size"], "the log of %s must be rotated", name)
	}

	mysql := resolved.Services["mysql"].Environment
	expectedURL := "mysql://" + mysql["MYSQL_USER"] + ":" + mysql["MYSQL_PASSWORD"] + "@mysql:3306/" + mysql["MYSQL_DATABASE"]
	for _, name := range []string{"api", "worker-1", "worker-2"} {
		service := resolved.Services[name]
		cfg, err := config.Parse([]byte(readRepositoryFile(t, "deploy/verifyonce.yaml")), func(name string) (string, bool) {
			value, ok := service.Environment[name]
			return value, ok
		})
		require.NoError(t, err, "the containers get every variable that their config names")
		require.Equal(t, expectedURL, cfg.Database.URL)
		require.Contains(t, service.Command, "--watch-config")
	}
}
