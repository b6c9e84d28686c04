"""From what each case did to whether the router conforms."""
