// Command grpc is a gRPC server that sends GOAWAY when it is notified, and gives its
// all-clear when the last call has ended.
package main

import (
	"context"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/drainstop/drainstop/drainapp"
)

func main() {
	drain, err := drainapp.Listen("127.0.0.1:8099")
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", ":8080")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	server.RegisterService(&sleeper, nil)

	release := drain.Hold()
	go func() {
		if err := server.Serve(listener); err != nil {
			log.Fatal(err)
		}
	}()

	// The pod is out of the Service by now, so the clients reconnect to another.
	<-drain.Notified()
	server.GracefulStop()
	release()
	select {} // until SIGTERM
}

// sleeper stands in for generated code:
//
//	service Sleeper { rpc Sleep(google.protobuf.Duration) returns (google.protobuf.Empty); }
var sleeper = grpc.ServiceDesc{
	ServiceName: "example.Sleeper",
	Methods: []grpc.MethodDesc{{
		MethodName: "Sleep",
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var length durationpb.Duration
			if err := decode(&length); err != nil {
				return nil, err
			}
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(length.AsDuration()):
				return &emptypb.Empty{}, nil
			}
		},
	}},
}
