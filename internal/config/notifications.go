package config

import "fmt"

func (c *Config) validateNotifications(d *decoder) {
	urls := uniqueValues{}
	for index, target := range c.Notifications {
		path := fmt.Sprintf("notifications[%d]", index)
		d.report(path, target.Validate())
		d.report(path+".url", urls.add(target.URL))
	}
}
