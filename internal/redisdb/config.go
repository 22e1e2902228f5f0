package redisdb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Topology says how Redis is deployed.
type Topology string

// The topologies.
const (
	Single   Topology = "single"
	Sentinel Topology = "sentinel"
	Cluster  Topology = "cluster"
)

// Persistence says what keeps Redis's data across a restart.
type Persistence string

// The kinds of persistence.
const (
	AppendOnlyFile Persistence = "append_only_file"
	Provider       Persistence = "provider" // A managed service, by its own means.
)

// Config is the redis section of the configuration file.
type Config struct {
	URL            string         `yaml:"url"`
	Username       string         `yaml:"username"`
	Password       string         `yaml:"password"`
	Topology       Topology       `yaml:"topology"`
	Addresses      []string       `yaml:"addresses"` // More sentinels or cluster nodes.
	Sentinel       SentinelConfig `yaml:"sentinel"`
	TLS            TLSConfig      `yaml:"tls"`
	Persistence    Persistence    `yaml:"persistence"`
	SkipReplicaAck bool           `yaml:"skip_replica_ack"`
	AcceptDataLoss bool           `yaml:"accept_data_loss"`
}

// SentinelConfig names the primary, and the login of the sentinels themselves.
type SentinelConfig struct {
	Master   string `yaml:"master"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

// TLSConfig adds a private authority or a client certificate to a rediss:// URL.
type TLSConfig struct {
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Validate reports the first error that can be seen without connecting.
func (c Config) Validate() error {
	_, err := c.options()
	return err
}

func (c Config) requiresFile() bool { return c.Persistence != Provider && !c.AcceptDataLoss }

func (c Config) options() (*redis.UniversalOptions, error) {
	url, err := redis.ParseURL(c.URL)
	switch {
	case err != nil || url.Network != "tcp": // The parser's own message would quote the password.
		return nil, errors.New("url must look like redis://user:password@host:6379/0, or rediss:// for TLS")
	case c.Topology != "" && c.Topology != Single && c.Topology != Sentinel && c.Topology != Cluster:
		return nil, errors.New("topology must be single, sentinel or cluster")
	case c.Persistence != "" && c.Persistence != AppendOnlyFile && c.Persistence != Provider:
		return nil, errors.New("persistence must be append_only_file or provider")
	case (c.Topology == Sentinel) != (c.Sentinel.Master != ""):
		return nil, errors.New("topology: sentinel and sentinel.master must be set together")
	case cmp.Or(c.Topology, Single) == Single && len(c.Addresses) > 0:
		return nil, errors.New("addresses needs topology: sentinel or cluster")
	case c.Topology == Cluster && url.DB != 0:
		return nil, errors.New("url must name database 0 on a cluster")
	case url.TLSConfig == nil && c.TLS != TLSConfig{}:
		return nil, errors.New("tls needs a url that starts with rediss://")
	}

	options := &redis.UniversalOptions{
		Addrs:            append([]string{url.Addr}, c.Addresses...),
		DB:               url.DB,
		Username:         cmp.Or(c.Username, url.Username),
		Password:         cmp.Or(c.Password, url.Password),
		IsClusterMode:    c.Topology == Cluster,
		MasterName:       c.Sentinel.Master,
		SentinelUsername: c.Sentinel.Username,
		SentinelPassword: c.Sentinel.Password,

		// Fail soon: callers know better than the client what is worth waiting for.
		DialTimeout:           time.Second,
		DialerRetries:         1,
		ReadTimeout:           Timeout,
		MaxRetries:            1,
		ContextTimeoutEnabled: true,

		PoolSize:                 poolSize,
		PipelinePoolSize:         poolSize,
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if url.TLSConfig != nil {
		options.TLSConfig, err = c.TLS.load()
	}
	return options, err
}

// load leaves ServerName empty, so that each node is checked against its own address.
func (c TLSConfig) load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("tls.ca_file contains no PEM certificate")
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
