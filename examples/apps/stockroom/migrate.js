import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await db.query(`
  CREATE TABLE IF NOT EXISTS users (email text PRIMARY KEY, password_hash bytea NOT NULL);
  CREATE TABLE IF NOT EXISTS items (name text PRIMARY KEY, count integer NOT NULL);
  INSERT INTO users VALUES ('demo@example.com', sha256('plum-shelf-4471')) ON CONFLICT DO NOTHING;
  INSERT INTO items VALUES ('Brass hinges', 42), ('Oak dowels', 180), ('Tin lanterns', 0) ON CONFLICT DO NOTHING;
`);
await db.end();
