package main

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/drainstop/drainstop/test/tally"
)

func init() { commands["numbered"] = numbered }

// numbered sends numbered messages on WebSockets to the WebSocket example, until the server
// has closed them all. It doesn't wait for one echo before it sends the next.
func numbered(args []string) {
	flags := flag.NewFlagSet("numbered", flag.ExitOnError)
	url := flags.String("url", "", "where to connect")
	count := flags.Int("count", 50, "connections")
	_ = flags.Parse(args)

	awaitListener(*url)
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	conversations := make([]tally.Conversation, *count)
	var running sync.WaitGroup
	for i := range conversations {
		conn, _, err := websocket.Dial(ctx, *url, nil) //nolint:bodyclose // the library owns the body
		must(conn, err)
		running.Go(func() { conversations[i] = countUp(ctx, conn) })
	}
	serveResult(func() []tally.Conversation {
		running.Wait()
		return conversations
	})
}

func countUp(ctx context.Context, conn *websocket.Conn) (c tally.Conversation) {
	const goodbye = "goodbye"
	sending, stop := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() {
		for ; sending.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if c.Sent++; conn.Write(ctx, websocket.MessageText, fmt.Append(nil, c.Sent)) != nil {
				return
			}
		}
		_ = conn.Write(ctx, websocket.MessageText, []byte(goodbye))
	})
	for {
		switch _, message, err := conn.Read(ctx); {
		case err != nil:
			c.Status, c.Closed = int(websocket.CloseStatus(err)), time.Now()
			stop()
			sender.Wait()
			return c
		case string(message) == goodbye:
			stop()
		case string(message) == strconv.Itoa(c.Echoed+1):
			c.Echoed++
		}
	}
}
