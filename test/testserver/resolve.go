package main

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/drainstop/drainstop/test/tally"
)

func init() { commands["resolve"] = resolve }

// resolve looks a name up ten times a second, and notes each change of the answer.
func resolve(args []string) {
	ctx, stop := context.WithTimeout(context.Background(), 15*time.Minute)
	var answers []tally.Answer
	look := func() {
		ips, err := net.DefaultResolver.LookupHost(context.Background(), args[0])
		if dns, ok := errors.AsType[*net.DNSError](err); ok && !dns.IsNotFound {
			return
		}
		if slices.Sort(ips); len(answers) == 0 || !slices.Equal(ips, answers[len(answers)-1].IPs) {
			answers = append(answers, tally.Answer{At: time.Now(), IPs: ips})
		}
	}
	look()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
			look()
		}
	}()
	serveResult(func() []tally.Answer {
		stop()
		<-done
		look()
		return answers
	})
}
