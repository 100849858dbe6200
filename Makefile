.PHONY: build image

build:
	hack/build ./cmd/drainstop bin/drainstop
	GOOS=linux hack/build ./cmd/drainstop-agent bin/drainstop-agent

image: build
	mkdir -p dist
	CGO_ENABLED=0 go run -trimpath ./hack/image
