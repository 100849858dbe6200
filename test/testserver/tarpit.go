package main

import "net"

func init() { commands["tarpit"] = tarpit }

// tarpit is a hung server: the kernel completes connections to port 8080, and nothing reads them.
func tarpit([]string) {
	listener := must(net.Listen("tcp", ":8080"))
	defer listener.Close()
	serveResult(func() bool { return true })
}
