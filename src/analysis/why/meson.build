sources += files(
  'blame.c',
  'evidence.c',
  'explain.c',
  'groups.c',
  'growth.c',
  'ledger.c',
  'own_code.c',
  'situation.c',
  'split.c',
  'turns.c',
  'why.c',
)
