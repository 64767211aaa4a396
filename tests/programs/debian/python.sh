#!/bin/sh
python3 - <<'END'
import concurrent.futures, hashlib, multiprocessing, subprocess

def digest(number):
    return hashlib.sha256(bytes([number]) * 200_000).hexdigest()[:8]

with concurrent.futures.ThreadPoolExecutor(4) as threads:
    print(*threads.map(digest, range(16)))
with multiprocessing.Pool(2) as processes:
    print(*processes.map(digest, range(4)))
print(subprocess.run(["sh", "-c", "exit 3"]).returncode)
END
