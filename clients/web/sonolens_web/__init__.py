"""The phone app, the viewer and the headset client: plain ES modules, served from `static`."""
