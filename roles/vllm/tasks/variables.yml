---
# No tasks. Importing this gives a role or a play what meta/argument_specs.yml says of it.
[]
