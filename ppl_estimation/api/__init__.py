"""Each command as one call from Python. What a report needs is loaded only to write one."""
