"""What scores candidates: execution in the sandbox, the surrogate and the proxy."""
