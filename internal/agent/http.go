//go:build linux

package agent

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drainstop/drainstop/internal/wire"
)

// request is one HTTP/1.1 exchange. net/http would add more than a megabyte to the
// agent, and would follow the app's proxy settings.
type request struct {
	address string
	// tls is nil for plain HTTP.
	tls          *tls.Config
	method, path string
	headers      []wire.Header
	body         []byte
}

type response struct {
	status int
	// body is read only when it has a Content-Length of at most wire.MaxBody.
	body []byte
}

func (r response) ok() bool { return r.status/100 == 2 }

// connectTimeout allows for one lost SYN.
const connectTimeout = 1500 * time.Millisecond

func (r request) do(ctx context.Context) (response, error) {
	conn, err := r.dial(ctx)
	if err != nil {
		return response{}, err
	}
	defer conn.Close()
	r.headers = append([]wire.Header{{Name: "Connection", Value: "close"}}, r.headers...)
	return r.exchange(ctx, conn)
}

func (r request) dial(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", r.address)
	if err == nil && r.tls != nil {
		conn = tls.Client(conn, r.tls)
	}
	return conn, err
}

// exchange leaves the connection fit for another request if it read the response's body.
func (r request) exchange(ctx context.Context, conn net.Conn) (response, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if _, err := conn.Write(r.encode()); err != nil {
		return response{}, err
	}
	const longestHead = 64 << 10
	return readResponse(textproto.NewReader(bufio.NewReader(io.LimitReader(conn, longestHead+wire.MaxBody))))
}

func (r request) encode() []byte {
	var out bytes.Buffer
	oneLine := strings.NewReplacer("\r", " ", "\n", " ")
	fmt.Fprintf(&out, "%s %s HTTP/1.1\r\n", r.method, r.path)
	headers := slices.Clip(r.headers)
	for _, standard := range []wire.Header{{Name: "Host", Value: r.address}, {Name: "User-Agent", Value: "drainstop"}} {
		if !slices.ContainsFunc(headers, func(h wire.Header) bool { return strings.EqualFold(h.Name, standard.Name) }) {
			headers = append(headers, standard)
		}
	}
	for _, h := range headers {
		fmt.Fprintf(&out, "%s: %s\r\n", oneLine.Replace(h.Name), oneLine.Replace(h.Value))
	}
	if r.body != nil {
		fmt.Fprintf(&out, "Content-Type: application/json\r\nContent-Length: %d\r\n", len(r.body))
	}
	out.WriteString("\r\n")
	out.Write(r.body)
	return out.Bytes()
}

func readResponse(in *textproto.Reader) (response, error) {
	var r response
	var header textproto.MIMEHeader
	for r.status < 200 {
		line, err := in.ReadLine()
		if err != nil {
			return response{}, err
		}
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[0], "HTTP/") {
			r.status, _ = strconv.Atoi(fields[1])
		} else {
			return response{}, fmt.Errorf("the answer %q is not HTTP", clip(line, 40))
		}
		if header, err = in.ReadMIMEHeader(); err != nil {
			return response{}, err
		}
	}
	size, err := strconv.Atoi(header.Get("Content-Length"))
	if err == nil && size > 0 && size <= wire.MaxBody {
		r.body = make([]byte, size)
		_, err = io.ReadFull(in.R, r.body)
		return r, err
	}
	return r, nil
}
