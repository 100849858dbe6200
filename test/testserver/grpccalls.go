package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/drainstop/drainstop/test/tally"
)

func init() { commands["grpc-calls"] = grpcCalls }

// grpcCalls makes 50 calls a second of 500 ms each to the gRPC example, on one connection
// at a time. It frames them itself, because grpc-go's transparent retries can't be turned off.
func grpcCalls(args []string) {
	flags := flag.NewFlagSet("grpc-calls", flag.ExitOnError)
	url := flags.String("url", "", "the method's URL")
	_ = flags.Parse(args)

	const nanosField = 2 << 3
	message := binary.AppendUvarint([]byte{nanosField}, uint64(500*time.Millisecond))
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: transport, Timeout: 12 * time.Second}
	call := func() error {
		request := must(http.NewRequest(http.MethodPost, *url, bytes.NewReader(frame)))
		request.GetBody = nil
		request.Header.Set("Content-Type", "application/grpc")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil {
			return err
		}
		if status := response.Trailer.Get("Grpc-Status") + response.Header.Get("Grpc-Status"); status != "0" {
			return fmt.Errorf("gRPC status %q", status)
		}
		return nil
	}

	awaitListener(*url)
	ctx, stop := context.WithTimeout(context.Background(), 15*time.Minute)
	var counter tally.Counter
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			running.Go(func() { counter.Add(time.Now(), call()) })
		}
	})
	serveResult(func() tally.Result {
		stop()
		running.Wait()
		return counter.Result()
	})
}
