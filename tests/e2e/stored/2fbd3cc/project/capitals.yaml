version: 1
name: capitals
cases:
  - {id: norway, prompt: "Norway?", expect: {contains: Oslo}}
  - {id: peru, prompt: "Peru?", expect: {contains: Lima}}
