# Needs only Go and make. Every other program is built from a module under tools/.

# Static binaries. test/cluster builds with the same setting, so that Muster, its
# tests and the control plane share compiled packages.
export CGO_ENABLED := 0
# Every program is linked without debugging information, so none is compiled either.
export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false
# The compiler is faster if it collects its garbage less often. test/cluster does the same.
BUILD = GOGC=400 go build

# Muster reports the Kubernetes release that it is built on, which decides the
# defaults of its feature gates, followed by its own revision.
REVISION ?= $(or $(shell git rev-parse --short=12 HEAD 2>/dev/null),unknown)
KUBERNETES = $(shell go list -m -f '{{.Version}}' k8s.io/kubernetes)
LDFLAGS = -s -w -X k8s.io/component-base/version.gitVersion=$(KUBERNETES)+muster.$(REVISION)

TEST_FLAGS ?= -count=1 -timeout=30m
FUZZ_TIME ?= 2m
# What the scheduler is built from, but for the pure packages, which have no goroutines.
RACY_PACKAGES = $(filter-out %/gang %/placement %/contention %/lifecycle,$(filter muster.dev/%,$(shell go list -deps ./cmd/scheduler)))

# What "make install", "make image" and "make dist" write, and where.
BINDIR ?= $(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin)
DIST ?= bin/dist
IMAGE ?= muster-scheduler:latest
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

.PHONY: install image dist FORCE
.PHONY: help build demo playground playground-fleet test test-1.34 test-ecosystem test-spark race soak fuzz flood recovery bench lint vet apidiff record-release clean

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/muster-scheduler and bin/kubectl-muster.
	$(BUILD) -ldflags '$(LDFLAGS)' -o bin/muster-scheduler ./cmd/scheduler
	$(BUILD) -ldflags '$(LDFLAGS)' -o bin/kubectl-muster ./cmd/kubectl-muster
	ln -sf kubectl-muster bin/kubectl_complete-muster

install: build ## Copy the programs to BINDIR, which is where "go install" would put them.
	mkdir -p '$(BINDIR)'
	install -m 755 bin/muster-scheduler bin/kubectl-muster '$(BINDIR)'
	ln -sf kubectl-muster '$(BINDIR)/kubectl_complete-muster'

image: $(DIST)/linux-$(ARCH)/muster-scheduler ## Write the image IMAGE for ARCH as an archive, without Docker.
	go run -C tools/image . -binary '$(abspath $<)' -tag '$(IMAGE)' -output '$(abspath $(DIST))/muster-scheduler-$(ARCH).tar'

dist: $(PLATFORMS:%=$(DIST)/muster-$(REVISION)-%.tar.gz) ## Write an archive for each of PLATFORMS, and their checksums.
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(notdir $^) > SHA256SUMS

demo: ## Run the same Jobs under the stock scheduler and under Muster.
	@echo 'Compiling. The first run also builds a control plane, which takes minutes.'
	@$(BUILD) -o bin/demo ./test/demo
	@bin/demo

# Not "go run", which reports Ctrl-C as a failure.
playground: ## Keep a small simulated cluster running. PLAYGROUND_FLAGS=-dra gives it DRA devices.
	@echo 'Compiling. The first run also builds a control plane, which takes minutes.'
	@$(BUILD) -o bin/playground ./test/playground
	@bin/playground $(PLAYGROUND_FLAGS)

playground-fleet: ## The same for the cluster of the manual, with racks, two teams and running work.
	@$(MAKE) --no-print-directory playground PLAYGROUND_FLAGS='-fleet $(PLAYGROUND_FLAGS)'

test: build ## Run the unit and integration tests.
	go run ./test/cluster/prebuild
	go test $(TEST_FLAGS) ./...
	go test -C tools/image $(TEST_FLAGS) ./...
	go test -C tools/apidiff $(TEST_FLAGS) ./...

test-1.34: build ## Run the integration tests against a Kubernetes 1.34 API server.
	go run ./test/cluster/prebuild -kubernetes=1.34
	MUSTER_TEST_KUBERNETES=1.34 go test $(TEST_FLAGS) -skip=^TestNative ./test/cluster/... ./test/integration/...

# Verbose, so that the first run shows its progress in building the controllers.
test-ecosystem: build ## Run the tests with the real controllers of Kueue and the operators, and on 1.36.
	go run ./test/cluster/prebuild
	go test $(TEST_FLAGS) -timeout=60m -v -tags=ecosystem -run=^TestEcosystem ./test/integration

# Without a SPARK_HOME, micromamba installs Spark, Java and Python in SPARK_ENV.
SPARK_ENV ?= bin/spark
test-spark: build ## Run the tests with real Spark. Needs micromamba, or a SPARK_HOME with Java and Python.
	go run ./test/cluster/prebuild
	if [ -z "$$SPARK_HOME" ]; then \
		env='$(abspath $(SPARK_ENV))'; \
		[ -x "$$env/bin/pyspark" ] || micromamba create --yes --prefix "$$env" --override-channels --channel conda-forge pyspark=4.1 openjdk=21 || exit; \
		export PATH="$$env/bin:$$PATH" JAVA_HOME="$$env/lib/jvm" SPARK_HOME="$$("$$env/bin/python" -c 'import pyspark; print(pyspark.__path__[0])')"; \
	fi; \
	go test $(TEST_FLAGS) -v -tags=ecosystem -run=^TestRealSpark ./test/integration

# The race detector needs cgo, and so a C compiler and a second build of kube-scheduler.
race: ## Run the unit tests, and a short soak, under the race detector.
	CGO_ENABLED=1 go test -race $(TEST_FLAGS) $(RACY_PACKAGES)
	CGO_ENABLED=1 $(BUILD) -race -ldflags '$(LDFLAGS)' -o bin/muster-scheduler-race ./cmd/scheduler
	go run ./test/soak -binary=bin/muster-scheduler-race -duration=1m -seed=1 $(SOAK_FLAGS)

soak: build ## Run random gangs and faults against the promises. SOAK_FLAGS=-help lists the options.
	go run ./test/soak $(SOAK_FLAGS)

# Without coverage guidance, for which "go test -fuzz" would compile Kubernetes once more.
fuzz: ## Fuzz what parses labels and other projects' objects, each for FUZZ_TIME.
	go test -c -o bin/fuzz.test ./pkg/sources/builtin
	cd pkg/sources/builtin && for target in FuzzKeys FuzzObjects; do \
		../../../bin/fuzz.test -test.run='^$$' -test.fuzz=$$target -test.fuzztime=$(FUZZ_TIME) -test.fuzzcachedir=../../../bin/fuzz || exit; \
	done

flood: build ## Schedule beside 10,000 incomplete gangs. "make test" makes 500.
	go test ./test/integration $(TEST_FLAGS) -v -run=^TestFloodOf -flood=10000

recovery: build ## Measure how long a half-bound gang takes to complete after each kind of fault.
	go test ./test/integration -run='^$$' -bench=Recovery -benchtime=1x -count=3 -timeout=30m

bench: build ## Measure Muster against kube-scheduler. BENCH_FLAGS=-help lists the options.
	go build -o bin/bench ./test/bench
	bin/bench $(BENCH_FLAGS)

lint: bin/golangci-lint ## Run golangci-lint on all code, tests included.
	bin/golangci-lint run ./...
	cd tools/image && ../../bin/golangci-lint run ./...
	cd tools/apidiff && ../../bin/golangci-lint run ./...

vet: ## Run go vet.
	go vet -tags=ecosystem ./...

APIDIFF = go run -C tools/apidiff . -module ../.. -record ../../test/release/testdata/api

apidiff: ## Check that pkg/ still exports all that the release did.
	$(APIDIFF)

record-release: apidiff ## At a release, add what is new to the records in test/release.
	$(APIDIFF) -write
	go test ./test/release $(TEST_FLAGS) -record

clean: ## Remove bin/. The control plane stays in muster/ in your user cache directory.
	rm -rf bin

# In these two rules, the stem is a platform such as linux-amd64.
FOR_PLATFORM = GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*))

.PRECIOUS: $(DIST)/%/muster-scheduler
$(DIST)/%/muster-scheduler: FORCE
	$(FOR_PLATFORM) go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/scheduler

$(DIST)/muster-$(REVISION)-%.tar.gz: $(DIST)/%/muster-scheduler
	$(FOR_PLATFORM) go build -ldflags '$(LDFLAGS)' -o $(<D)/ ./cmd/kubectl-muster
	ln -sf kubectl-muster $(<D)/kubectl_complete-muster
	tar -czf $@ LICENSE -C $(<D) muster-scheduler kubectl-muster kubectl_complete-muster

bin/golangci-lint: tools/lint/go.mod tools/lint/go.sum
	$(BUILD) -C tools/lint -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
