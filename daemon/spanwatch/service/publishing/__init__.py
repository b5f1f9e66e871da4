"""The site's end of MQTT. The hub shares the link to the broker."""
