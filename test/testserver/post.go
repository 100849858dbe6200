package main

import (
	"crypto/tls"
	"flag"
	"log"
	"net/http"
	"strings"
)

func init() { commands["post"] = post }

// post calls the controller as an agent would, once for each of its arguments, which are
// tokens. Its result is their statuses.
func post(args []string) {
	flags := flag.NewFlagSet("post", flag.ExitOnError)
	url := flags.String("url", "", "where to post")
	padding := flags.Int("padding", 0, "bytes of white space to add to the body")
	_ = flags.Parse(args)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	serveResult(func() (statuses []int) {
		for _, token := range flags.Args() {
			request := must(http.NewRequest(http.MethodPost, *url, strings.NewReader("{}"+strings.Repeat(" ", *padding))))
			if token != "" {
				request.Header.Set("Authorization", "Bearer "+token)
			}
			response, err := client.Do(request)
			if err != nil {
				log.Fatal(err)
			}
			_ = response.Body.Close()
			statuses = append(statuses, response.StatusCode)
		}
		return statuses
	})
}
