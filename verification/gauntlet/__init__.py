"""The error rates and power of every default analysis, on real tables in troubled designs.

`tables` are the real samples, `designs` make a `study` of them whose truth is known, `analyses` put
it to the public commands, `running` repeats that, and `scoring` and `page` say how it went.
"""
