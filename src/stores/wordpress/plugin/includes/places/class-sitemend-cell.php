<?php
/**
 * One column of one row, and the guarded write to it.
 *
 * @package sitemend
 */

/**
 * A value as the database holds it. An object cache may be behind that, so none is used.
 */
final class Sitemend_Cell {
	/** The columns of type TEXT, and what MySQL keeps of one. WordPress has it drop the rest without an error. */
	private const SHORT_COLUMNS = array( 'post_title', 'post_excerpt', 'comment_content' );
	private const SHORT_BYTES   = 65535;

	/**
	 * The value when it was read.
	 *
	 * @var string
	 */
	public string $raw;

	/**
	 * The whole row when it was read.
	 *
	 * @var stdClass
	 */
	public stdClass $row;

	/**
	 * The table, the column, and the condition that names the row.
	 *
	 * @var string[]
	 */
	private array $location;

	/**
	 * Reads a cell, or returns null if there is no such row. All but `$id` are the plugin's own words.
	 *
	 * @param string     $table  The table's name in `$wpdb`, such as `posts`.
	 * @param string     $column The cell's column.
	 * @param string     $key    The column that names the row.
	 * @param int|string $id     The row's value there.
	 */
	public static function read( string $table, string $column, string $key, $id ): ?self {
		global $wpdb;

		$table    = $wpdb->$table;
		$where    = $key . ( is_int( $id ) ? " = $id" : $wpdb->prepare( ' = %s', $id ) );
		$digest   = self::digest_of( $column );
		$charsets = self::is_sqlite() ? '' : ", CHARSET($column) AS stored_as, @@character_set_client AS sent_as";
		$row      = self::checked( $wpdb->get_row( "SELECT *, $digest AS digest $charsets FROM $table WHERE $where" ) ); // phpcs:ignore WordPress.DB.PreparedSQL
		if ( ! $row ) {
			return null;
		}
		$cell           = new self();
		$cell->raw      = (string) $row->$column;
		$cell->row      = $row;
		$cell->location = array( $table, $column, $where );
		return $cell;
	}

	/**
	 * Passes on a query's result.
	 *
	 * @param mixed $result What `$wpdb` has just returned.
	 * @throws RuntimeException If the query failed, which must not look like an empty answer.
	 */
	public static function checked( $result ) {
		global $wpdb;

		if ( $wpdb->last_error || false === $result ) {
			throw new RuntimeException( 'a database query failed' );
		}
		return $result;
	}

	/**
	 * Stores a value if the cell is still as it was read, and returns whether it was.
	 *
	 * One statement compares and writes, so it needs no transaction, which MyISAM lacks.
	 *
	 * @param string $value     The new value.
	 * @param string $condition What else must still hold of the row, in SQL.
	 */
	public function replace( string $value, string $condition ): bool {
		global $wpdb;

		list( $table, $column, $where ) = $this->location;

		$guard = self::digest_of( $column ) . ' = %s';
		$query = $wpdb->prepare( "UPDATE $table SET $column = %s WHERE $where AND $condition AND $guard", $value, $this->row->digest ); // phpcs:ignore WordPress.DB.PreparedSQL
		return self::checked( $wpdb->query( $query ) ) > 0; // phpcs:ignore WordPress.DB.PreparedSQL
	}

	/**
	 * Says why the table cannot hold a value, if it cannot. An old one silently stores question marks.
	 *
	 * @param string $value The new value.
	 */
	public function why_too_narrow( string $value ): ?string {
		global $wpdb;

		if ( strlen( $value ) > self::SHORT_BYTES && in_array( $this->location[1], self::SHORT_COLUMNS, true ) && ! self::is_sqlite() ) {
			return "the repaired text is longer than its column\nShorten it by hand.";
		}
		$stored_as = $this->row->stored_as ?? '';
		$sent_as   = $this->row->sent_as ?? '';
		if ( $stored_as === $sent_as ) {
			return null;
		}
		// In hex, because wpdb rejects all but ASCII in a query that names no table.
		$kept = "CONVERT(CONVERT(UNHEX(%s) USING $sent_as) USING $stored_as)";
		$kept = self::checked( $wpdb->get_var( $wpdb->prepare( "SELECT HEX(CONVERT($kept USING $sent_as))", bin2hex( $value ) ) ) ); // phpcs:ignore WordPress.DB.PreparedSQL
		if ( 0 === strcasecmp( (string) $kept, bin2hex( $value ) ) ) {
			return null;
		}
		return "the table {$this->location[0]} ($stored_as) cannot hold the repaired text\nConvert it to utf8mb4.";
	}

	/**
	 * Returns the SQL for a column's hash. The SQLite driver has no SHA2.
	 *
	 * @param string $column The column.
	 */
	private static function digest_of( string $column ): string {
		return self::is_sqlite() ? "MD5($column)" : "SHA2($column, 256)";
	}

	/**
	 * Whether the site runs on the SQLite driver.
	 */
	private static function is_sqlite(): bool {
		return $GLOBALS['wpdb'] instanceof WP_SQLite_DB;
	}
}
