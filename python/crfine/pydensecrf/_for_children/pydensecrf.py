"""What `import pydensecrf` finds in a child of a process that has called `install`."""

from crfine.pydensecrf import install

install()
