package limiter

import (
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// NewVendorAccount returns a vendor's spending, without its caps. The vendor need not be in the config.
func NewVendorAccount(conn *redisdb.Conn, name, vendorSet string) budget.Account {
	return budget.Account{Conn: conn, Keyspace: vendorKeyspace(conn, VendorLimits{Vendor: name}), VendorSet: vendorSet}
}

// NewClientAccount is the same for a client.
func NewClientAccount(conn *redisdb.Conn, name, vendorSet string) budget.Account {
	return NewClient(conn, ClientLimits{Name: name, VendorSet: vendorSet}).Account
}
