---
# No tasks. Importing this loads the filters and actions that the roles share.
[]
