// Command worker takes jobs from a Redis list. Once notified it takes no more, and gives
// its all-clear when the job in hand is done.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/drainstop/drainstop/drainapp"
)

func main() {
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	drain, err := drainapp.Listen("127.0.0.1:8099")
	if err != nil {
		log.Fatal(err)
	}

	release := drain.Hold()
	for stopped.Err() == nil {
		if notice, notified := drain.Notice(); notified {
			log.Printf("taking no more jobs (%s)", notice.Reason)
			break
		}
		if err := takeJob(os.Getenv("REDIS_ADDRESS")); err != nil {
			log.Print(err)
			time.Sleep(time.Second)
		}
	}
	release()
	log.Print("all clear")
	<-stopped.Done()
}

// takeJob moves at most one job from "jobs" through "working" to "done". The job of a
// worker that was killed stays in "working".
func takeJob(address string) error {
	conn, err := redis.Dial("tcp", address, redis.DialConnectTimeout(time.Second), redis.DialReadTimeout(10*time.Second))
	if err != nil {
		return err
	}
	defer conn.Close()
	// The wait is short, and is never abandoned: a job could be on its way in the answer.
	const waitSeconds = 1
	job, err := redis.String(conn.Do("BLMOVE", "jobs", "working", "LEFT", "RIGHT", waitSeconds))
	if errors.Is(err, redis.ErrNil) {
		return nil
	} else if err != nil {
		return err
	}

	log.Printf("started %q", job)
	if err := perform(job); err != nil {
		return err
	}
	if err := errors.Join(conn.Send("MULTI"), conn.Send("LREM", "working", 1, job), conn.Send("RPUSH", "done", job)); err != nil {
		return err
	}
	if _, err = conn.Do("EXEC"); err == nil {
		log.Printf("finished %q", job)
	}
	return err
}

// perform takes as long as a job such as "report:45s" says.
func perform(job string) error {
	_, length, _ := strings.Cut(job, ":")
	d, err := time.ParseDuration(length)
	time.Sleep(d)
	return err
}
