"""The editor in real browsers. This is a package so that its tests can share package fixtures."""
