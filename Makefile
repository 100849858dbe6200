export CGO_ENABLED := 0
BUILD := go build -trimpath -ldflags='-s -w'

.PHONY: build image

build:
	$(BUILD) -o bin/ ./cmd/...

image: build
	mkdir -p dist
	go run -trimpath ./hack/image
