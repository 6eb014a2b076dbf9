# Everything in this process.
