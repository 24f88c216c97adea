VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
export LAKEFS_PEERS ?= $(CURDIR)/.tools

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
# The integration tests build no binary of their own when given one.
BUILT = LAKEFS_BINARY=$(CURDIR)/bin/lakefs
# gotestsum runs go test, and ends by saying what was skipped and why.
TEST = $(BUILT) go run gotest.tools/gotestsum@v1.13.0 --format standard-quiet -- -count=1 -vet=off

.PHONY: build demo test race spark interop compat fuzz test-install bench lint peers dist clean

build:
	$(BUILD) -o bin/lakefs ./cmd/lakefs

demo: build
	PATH="$(CURDIR)/bin:$$PATH" bash integration/demo.sh

test: build
	$(TEST) ./...

# The other tests spend their time in peers, or in one goroutine. Those of compact and lake
# take the packages for Parquet and rows through many.
RACED = ./compact ./fs/... ./lake/... $(addprefix ./internal/,format/... ingest/... pipeline/... rows/source) \
	./integration/interop/hudi ./integration/stores/s3 $(addprefix ./integration/commands/,mount safety stream warehouse write)
# The fault matrices take one step at a time, and the rest repeat shorter tests at length.
UNRACED = CutAt|CutAnywhere|AllOrNothing|Demo|Flights|LevelsOff|MinIO/delta-rs
race:
	CGO_ENABLED=1 go build -race -o bin/race/lakefs ./cmd/lakefs
	CGO_ENABLED=1 GORACE='halt_on_error=1 atexit_sleep_ms=0' LAKEFS_BINARY=$(CURDIR)/bin/race/lakefs go test -count=1 -vet=off -race -short -skip '$(UNRACED)' $(RACED)

spark: build
	.ci/peers spark delta
	LAKEFS_SPARK=1 LAKEFS_TEST_STRICT=1 $(TEST) ./integration/interop/spark

interop: build
	.ci/peers spark delta iceberg delta-jars iceberg-jars iceberg-rest hudi old-hudi seaweedfs
	LAKEFS_SPARK=1 LAKEFS_TEST_STRICT=1 $(TEST) -timeout 20m $(addprefix ./integration/interop/spark/,delta hudi iceberg)

compat: build
	$(BUILT) .ci/compat

FUZZTIME ?= 10s
fuzz:
	.ci/fuzz $(FUZZTIME)

test-install: dist
	LAKEFS_DIST=$(CURDIR)/dist go test -count=1 ./integration/commands/install

BENCH ?= .
bench: build
	$(BUILT) go test -v -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./integration/bench

lint:
	.ci/peers lint
	.ci/lint

peers:
	.ci/peers delta iceberg minio azurite gcs

dist: build
	.ci/dist '$(VERSION)'

clean:
	rm -rf bin dist
