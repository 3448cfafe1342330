# CONTRIBUTING.md explains these targets.

K8S ?= 1.34.3
RELEASES := 1.29.4 1.31.4 1.34.3
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
FUZZTIME ?= 2m
MODULES := . ./ctrlclient ./examples/controller
NEWEST := v0.37.2
GO_TEST ?= test -vet=off
# trixie has containerd 1.7, and sid containerd 2.
SUITE ?= trixie
space := $(subst ,, )
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

# Each of these is a shell command that prepares the environment of the next.
kubernetes = KUBEJOIN_K8S_BIN=$${KUBEJOIN_K8S_BIN:-$$(.ci/conda k8s-$(K8S) kubernetes-server=$(K8S) kubernetes-client=$(K8S) etcd)}; \
	KUBEJOIN_K8S_BIN=$$(cd "$$KUBEJOIN_K8S_BIN" && pwd); export KUBEJOIN_K8S_BIN
# A node needs containerd, and some tests give it kubeadm and the kubelet of the other releases.
node = export KUBEJOIN_RUNTIME_BIN=$${KUBEJOIN_RUNTIME_BIN:-$$(.ci/debian containerd containerd runc)}; \
	export KUBEJOIN_K8S_OTHERS=$${KUBEJOIN_K8S_OTHERS-$$(for v in $(RELEASES); do \
		.ci/conda k8s-$$v kubernetes-server=$$v kubernetes-client=$$v etcd; done | paste -sd:)}
cloud_init = export KUBEJOIN_CLOUD_INIT_BIN=$${KUBEJOIN_CLOUD_INIT_BIN:-$$(.ci/cloud-init)}
ansible = command -v ansible-playbook >/dev/null || PATH=$$PATH:$$(.ci/conda ansible-core-2.20.3 ansible-core=2.20.3 || true)
# The linter's cache holds paths, and gives false reports when two checkouts share it.
linter = export GOLANGCI_LINT_CACHE="$${XDG_CACHE_HOME:-$$HOME/.cache}/kubejoin/lint$(CURDIR)"; \
	lint=$${GOLANGCI_LINT:-$$(.ci/conda golangci-lint-2.12.2 golangci-lint=2.12.2)/golangci-lint}

.PHONY: test test-newest lint format api programs conformance conformance-subset machine fuzz figures dist

test:
	go test ./...

test-newest:
	dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; cp go.mod go.sum "$$dir"; \
	export GOFLAGS="$$(go env GOFLAGS) -mod=mod -modfile=$$dir/go.mod"; \
	go get $(foreach module,api apimachinery client-go cluster-bootstrap component-helpers cri-api,k8s.io/$(module)@$(NEWEST)); \
	go $(GO_TEST) $(ARGS) ./...

# One workspace lets the linter analyze the dependencies once for all three modules.
lint:
	unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	for module in $(MODULES); do (cd $$module && go mod tidy -diff); done
	$(linter); dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; export GOWORK=$$dir/go.work; \
	go work init $(abspath $(MODULES)); \
	go vet -tags conformance,machine $(MODULES:=/...); "$$lint" run $(MODULES:=/...)

format:
	$(linter); for module in $(MODULES); do (cd $$module && "$$lint" fmt --config "$(CURDIR)/.golangci.yml" -E golines ./...); done

api:
	.ci/check-api

# Two runs that install the same programs at once would get in each other's way.
programs:
	@$(kubernetes); $(node); $(cloud_init); $(ansible)

conformance:
	@$(kubernetes); $(node); $(cloud_init); $(ansible); go test -tags conformance -count=1 -timeout 30m -parallel 3 -v ./internal/testing/conformance $(ARGS); \
		go -C ctrlclient test -tags conformance -count=1 -run Real .

# The tests whose outcome is most likely to depend on the version of Kubernetes.
conformance-subset:
	@$(kubernetes); $(node); go test -tags conformance -count=1 -timeout 30m -parallel 3 -v ./internal/testing/conformance -run 'TestCases|TestMachines|TestDifferences|TestKubeadm|TestDrawnKubeadm|TestDrawnNetworks|TestGateTable|TestFlagList|TestKubeProxy|TestRoundTrip|TestAuthenticate|TestOurToken' -draws 8 -versioned $(ARGS)

# The guest's only link leads into this network namespace, which has nothing but loopback.
machine:
	@$(kubernetes); export KUBEJOIN_GUEST=$$(.ci/guest $(SUITE) "$$KUBEJOIN_K8S_BIN"); dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	go build -ldflags=-s -o "$$dir" ./cmd/kubejoin ./examples/installer; \
	go test -c -ldflags=-s -tags machine -o "$$dir/diagnose.test" ./diagnose; cd diagnose; \
	unshare --net sh -c 'ip link set lo up && exec "$$0" "$$@"' "$$dir/diagnose.test" -test.v -test.timeout 3h \
		-test.run 'TestGuest/($(subst $(space),_,$(FAULT)))' -layout '$(LAYOUT)' $(ARGS)

fuzz:
	for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$package; \
	done; done

figures:
	go test -p 1 -run '^$$' -bench . -benchmem -count 5 ./token ./jws ./rbac ./check ./diagnose ./diagnose/joinlog ./discovery/discoverytest
	@$(kubernetes); $(node); go test -tags conformance -v -run TestSooner -bench . -benchtime 5x -timeout 30m ./internal/testing/conformance -wait-out

dist:
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)" -o dist/kubejoin-linux-$$arch ./cmd/kubejoin; \
	done
	cd dist && sha256sum kubejoin-linux-* >SHA256SUMS
	for system in darwin windows; do GOOS=$$system go build -o /dev/null ./cmd/kubejoin; done
