"""A report -> text, JSON, SARIF or GitHub annotations. Each module has `render(report)`."""
