package harness

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy forwards loopback TCP connections, and can close, stall or delay them.
type Proxy struct {
	Address string // host:port

	target    string
	listener  net.Listener
	delay     atomic.Int64 // nanoseconds
	isStalled atomic.Bool

	mutex              sync.Mutex
	connectionsContext context.Context // of the connections accepted since the last CloseConnections
	cancelConnections  context.CancelFunc
}

// NewProxy starts forwarding a free port to target.
func NewProxy(target string) (*Proxy, error) {
	listener, err := listenOnFreePort()
	if err != nil {
		return nil, err
	}
	return newProxy(listener, target), nil
}

// NewProxyAt is NewProxy on a given address, for a target that advertises that address.
func NewProxyAt(address, target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return newProxy(listener, target), nil
}

func newProxy(listener net.Listener, target string) *Proxy {
	p := &Proxy{Address: listener.Addr().String(), target: target, listener: listener}
	p.connectionsContext, p.cancelConnections = context.WithCancel(context.Background())
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// CloseConnections closes the open connections and discards their buffered bytes. The proxy keeps
// accepting new connections.
func (p *Proxy) CloseConnections() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cancelConnections()
	p.connectionsContext, p.cancelConnections = context.WithCancel(context.Background())
}

// SetStalled suspends or resumes forwarding without closing connections, like a network partition.
func (p *Proxy) SetStalled(isStalled bool) { p.isStalled.Store(isStalled) }

// SetDelay adds latency in each direction; the round-trip time grows by 2 * delay.
func (p *Proxy) SetDelay(delay time.Duration) { p.delay.Store(int64(delay)) }

// Close closes the listener and the open connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.CloseConnections()
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mutex.Lock()
	ctx, disconnect := context.WithCancel(p.connectionsContext)
	p.mutex.Unlock()
	defer disconnect()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { p.forward(ctx, client, server); disconnect() }()
	go func() { p.forward(ctx, server, client); disconnect() }()
	<-ctx.Done()
}

type chunk struct {
	bytes    []byte
	sendTime time.Time
}

// forward buffers up to 256 chunks, so that the delay adds latency without limiting bandwidth.
func (p *Proxy) forward(ctx context.Context, from, to net.Conn) {
	chunks := make(chan chunk, 256)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			sendTime := time.Now().Add(time.Duration(p.delay.Load()))
			select {
			case chunks <- chunk{append([]byte(nil), buffer[:n]...), sendTime}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.sendTime))
		if !p.waitWhileStalled(ctx) {
			return
		}
		if _, err := to.Write(c.bytes); err != nil {
			return
		}
	}
	p.waitWhileStalled(ctx) // a stall also delays the close
}

func (p *Proxy) waitWhileStalled(ctx context.Context) bool {
	for p.isStalled.Load() {
		if !Sleep(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}
