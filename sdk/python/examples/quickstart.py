from emberbox import create_sandbox

with create_sandbox() as sandbox:
    print(sandbox.run("uname -s").stdout)  # Linux

    sandbox.files.write("notes.txt", "written before the fork")
    with sandbox.fork() as copy:
        print(copy.files.read_text("notes.txt"))  # written before the fork
