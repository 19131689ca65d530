package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
)

// GenerateUniqueName returns prefix plus a random suffix, valid as a database, topic or group name.
func GenerateUniqueName(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:10])
}

// Database is a database that one test owns, on a server that may be shared.
type Database struct {
	Name string
	URL  string

	serverURL string
}

// CreateDatabase creates an empty, uniquely named database on the server at serverURL.
func CreateDatabase(ctx context.Context, serverURL, prefix string) (*Database, error) {
	return createDatabase(ctx, serverURL, prefix, "")
}

// Copy creates a database with d as its template. d must have no open connection.
func (d *Database) Copy(ctx context.Context) (*Database, error) {
	return createDatabase(ctx, d.serverURL, "copy", " STRATEGY file_copy TEMPLATE "+pgx.Identifier{d.Name}.Sanitize())
}

func createDatabase(ctx context.Context, serverURL, prefix, options string) (*Database, error) {
	parsedURL, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	name := GenerateUniqueName(prefix)
	parsedURL.Path = "/" + name
	d := &Database{Name: name, URL: parsedURL.String(), serverURL: serverURL}
	return d, Exec(ctx, serverURL, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+options)
}

// Address returns the server's host:port.
func (d *Database) Address() string { return d.parseURL().Host }

// BuildProxiedURL returns URL with its host:port replaced by address, such as a Proxy's.
func (d *Database) BuildProxiedURL(address string) string {
	parsedURL := d.parseURL()
	parsedURL.Host = address
	return parsedURL.String()
}

func (d *Database) parseURL() *url.URL {
	parsedURL, _ := url.Parse(d.URL) // CreateDatabase built it from a parsed URL
	return parsedURL
}

// Drop drops the database and terminates its connections.
func (d *Database) Drop(ctx context.Context) error {
	return Exec(ctx, d.serverURL, fmt.Sprintf("DROP DATABASE %s (FORCE)", pgx.Identifier{d.Name}.Sanitize()))
}

// Exec runs statements on a new connection, and closes it.
func Exec(ctx context.Context, databaseURL, sql string, args ...any) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql, args...)
	return err
}
