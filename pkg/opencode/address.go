package opencode

import "net/url"

// Address returns the server's URL without a login or a query, so that it is safe
// to show and to store. It is "" for the background service, whose address changes.
func (c *Client) Address() string {
	if c.serviceFile != "" {
		return ""
	}
	return (&url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: c.base.Path}).String()
}
