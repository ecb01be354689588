"""A paragraph for the models that read or speak text."""

TEXT = """\
A loom holds one set of threads, the warp, under tension, while a second, the weft, is passed
over and under them. The oldest looms kept the warp taut with stones. Later ones lifted
alternate threads with a heddle, so that the weaver could throw a shuttle through the gap in one
movement. In 1804, Joseph Marie Jacquard controlled each thread with a chain of punched cards,
and a pattern that had taken months could then be woven in days. Charles Babbage borrowed the
cards for his Analytical Engine, of which Ada Lovelace wrote that it weaves algebraical patterns
just as the loom weaves flowers and leaves. A century later, the same cards carried programs
into the first electronic computers, whose memory was itself woven by hand from wires and tiny
magnetic rings."""
