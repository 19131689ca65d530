package harness

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// GetRepositoryRoot returns the checkout that this program was built from.
func GetRepositoryRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../..")
}

// Server is a private Postgres, PgBouncer or Kafka cluster, run by scripts/server.
type Server struct {
	Directory string
	// Endpoint is the URL of a Postgres or PgBouncer, or a cluster's list of brokers.
	Endpoint string
	// Variables holds every NAME=VALUE line that the script output, such as KAFKA_NAME for a listener.
	Variables map[string]string
}

// StartServer runs `scripts/server KIND DIRECTORY ARGS`. The server is destroyed when this
// program exits.
func StartServer(ctx context.Context, kind, directory string, args ...string) (*Server, error) {
	args = append([]string{kind, directory, "--owner", strconv.Itoa(os.Getpid())}, args...)
	output, err := runServerScript(ctx, args...)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		variables[name] = value
	}
	endpoint := cmp.Or(variables["DATABASE_URL"], variables["KAFKA_BROKERS"])
	return &Server{Directory: directory, Endpoint: endpoint, Variables: variables}, nil
}

// GetBroker returns the Kafka cluster's broker with that number (from 1), for RunAction.
func (s *Server) GetBroker(number int) *Server {
	return &Server{Directory: filepath.Join(s.Directory, strconv.Itoa(number))}
}

// RunAction returns once the action (stop, kill, start, freeze, thaw or destroy) has taken effect.
func (s *Server) RunAction(ctx context.Context, action string) error {
	_, err := runServerScript(ctx, action, s.Directory)
	return err
}

func runServerScript(ctx context.Context, args ...string) (string, error) {
	return runCapturingOutput(exec.CommandContext(ctx, filepath.Join(GetRepositoryRoot(), "scripts/server"), args...))
}
