package cluster

import (
	"errors"
	"fmt"
	"net"
)

const loopback = "127.0.0.1"

// A port is a TCP port on the loopback address.
type port int

func (p port) address() string { return fmt.Sprintf("%s:%d", loopback, p) }

func (p port) url(scheme string) string { return scheme + "://" + p.address() }

// reservePort returns a free port for another process to listen on. A port
// that was merely closed could be handed out again before that process is up.
// This one is left in TIME_WAIT, where the kernel gives it only to a listener
// that asks for it by number.
func reservePort() (port, error) {
	listener, err := net.Listen("tcp", port(0).address())
	if err != nil {
		return 0, err
	}
	defer func() { _ = listener.Close() }()

	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	server, err := listener.Accept()
	if err != nil {
		return 0, errors.Join(err, client.Close())
	}
	// The end that closes first is the one that enters TIME_WAIT.
	return port(listener.Addr().(*net.TCPAddr).Port), errors.Join(server.Close(), client.Close())
}
