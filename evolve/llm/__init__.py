"""Calls a model on any OpenAI-compatible server. It knows nothing of what the prompts and replies mean.

`client.complete` takes a `Request` and always returns a `Reply`. `dialect` chooses the parameters that the server
accepts, `transport` makes one HTTP exchange, and `responses` reads the result as a reply or as an error. After an
error, the client waits, changes the parameters or gives up. `tokens` estimates the usage that a server does not report.
"""
