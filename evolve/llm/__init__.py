"""Calls a model on any OpenAI-compatible server. It knows nothing of what the prompts and replies mean.

`client.complete` takes a `Request` and always returns a `Reply`. `dialect` writes a request that the server accepts,
and `transport` makes one HTTP exchange. `documents` gives streams and the Responses API one form, `responses` reads the
reply and its cost, and `problems` tells the kinds of error apart. After an error, the client waits, changes the request
or gives up. `tokens` estimates the usage that a server does not report.

For a model behind a coding agent, `agents` says how to start the program, and `agent_output` reads what it prints.
"""
