"""The `noisyvote` command line.

| Exit status | Meaning |
|--:|---|
| 0 | Done, and every requirement passes |
| 1 | A requirement fails or is undecided, in some design. All files are written |
| 2 | Bad input. The message gives the file, the line, the key and the remedy |
| 3 | A device, a worker, a tool or the disk failed. Finished work is kept |
| 130 | Stopped by Ctrl-C. The same command resumes |
"""
