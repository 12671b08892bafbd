include "_substates.pyx"
