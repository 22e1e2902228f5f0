VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS = -s -w -X github.com/verifyonce/verifyonce/internal/program.version=$(VERSION)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST ?= dist
SEED ?= 1
REDIS ?= single sentinel cluster
REQUESTS ?= 100000
FAULTS ?= 100
DATABASE ?= sqlite
FSYNC ?= everysec
BENCH = go test ./test/bench -run '^$$' -benchtime 1x -timeout 1h -bench
export PATH := $(PATH):$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/verifyonce-ci/bin

.PHONY: demo build test test-tools chaos isolation full-size bench bench-wide lint dist redis mysql kubernetes

demo: ## Everything in one process. Needs only Go.
	go run ./cmd/verifyonce demo

build: ## The three programs, in bin/.
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# The tests often wait for locks to expire, so several for each core run at once. More would starve them on two cores.
# Go would cache a pass without knowing that the programs which the tests build have changed.
test: redis ## Every test, under the race detector, on real Redis.
	GORACE=atexit_sleep_ms=0 go test -race -vet=off -count 1 -parallel 8 -timeout 20m ./...

test-tools: redis mysql kubernetes ## The checks that need Chromium, LibreOffice, Prometheus, systemd, Compose, Helm, MySQL, Java, Node, PHP and Python.
	go test -tags tools -count 1 -parallel 4 ./test/e2e/tools
	go test -count 1 -parallel 3 ./internal/history ./test/e2e -run 'TestHistory_' -mysql

chaos: redis $(filter mysql,$(DATABASE)) ## 100,000 requests through 100 random faults, on each topology.
	for redis in $(REDIS); do \
	  go test ./test/e2e -run TestChaos -count 1 -v -timeout 3h -chaos.long -chaos.redis $$redis $(if $(filter mysql,$(DATABASE)),-mysql) \
	    -chaos.requests $(REQUESTS) -chaos.faults $(FAULTS) -chaos.seed $(SEED) -chaos.only '$(ONLY)' || exit; \
	done

isolation: redis ## One party's failure or load against another's latency, at full size and against the documented bounds.
	go test ./test/e2e -run 'TestIsolation_|BlocksNoOtherClient|_LatencyRecovers|_SubscriptionsMove' -count 1 -v -parallel 1 -timeout 1h -full

full-size: redis ## Cancelling, reloading and uploads at the sizes that the docs name.
	go test ./test/e2e -run 'Cancel|CtrlC|Reloads|TestUpload_JobOutlives' -count 1 -v -parallel 1 -timeout 1h -full

bench: redis ## Against the plain Asynq design, a bare handler and the last release.
	$(BENCH) Against -appendfsync $(FSYNC)

bench-wide: redis ## Every interface, small and large. Linux only.
	$(BENCH) Wide

lint:
	go vet -tags tools ./...
	golangci-lint run
	luacheck --quiet .

dist: ## Static archives and their checksums, in dist/.
	scripts/dist '$(DIST)' '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

redis:
	@scripts/need redis-server

mysql:
	@scripts/need-conda mysqld mysql-server=9.6.0 mysql

kubernetes:
	@scripts/need-conda helm kubernetes-helm=4.2.0 helm
	@scripts/need-conda kube-apiserver kubernetes-server=1.34.3 kubernetes
	@scripts/need-conda etcd etcd=3.4.16 etcd
