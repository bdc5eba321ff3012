<?php
/**
 * Works with the Redirection plugin.
 *
 * @package sitemend
 */

/**
 * Where Redirection is active, each move gets a rule there, which people can count, edit, switch off or delete. The rule
 * matches "URL and WordPress page type: 404", since a plain one would hide a page that later gets the address.
 */
final class Sitemend_Redirection {
	/** A rule's title says whose it is. */
	const TITLES = array(
		'renamed' => 'sitemend: renamed',
		'sent'    => 'sitemend: moved',
	);

	/** The module of Redirection that serves rules by WordPress, and not by a server's config. */
	const WORDPRESS_MODULE = 1;

	/**
	 * Whether Redirection is running, and has been set up.
	 */
	public static function is_active(): bool {
		return class_exists( 'Red_Item' ) && self::has_tables();
	}

	/**
	 * Gives a move a rule, and returns its id. That is 0 if Redirection is not active, has its own rule or refuses.
	 *
	 * @param array $move The move.
	 */
	public static function add_rule( array $move ): int {
		global $wpdb;

		if ( ! self::is_active() || in_array( 'enabled', array_column( self::plain_rules( new Sitemend_Address( $move['from'] ) ), 'status' ), true ) ) {
			return 0;
		}
		$groups = self::rows( $wpdb->prepare( "SELECT id FROM {$wpdb->prefix}redirection_groups WHERE module_id = %d AND status = 'enabled' ORDER BY id LIMIT 1", self::WORDPRESS_MODULE ) );
		if ( ! $groups ) {
			return 0;
		}
		$details = array(
			'url'         => $move['from'],
			'title'       => self::TITLES[ $move['kind'] ],
			'group_id'    => (int) $groups[0]->id,
			'match_type'  => 'page',
			'match_data'  => array(
				'source' => array(
					'flag_query'    => 'pass',
					'flag_trailing' => true,
					'flag_case'     => false,
					'flag_regex'    => false,
				),
			),
			'action_type' => 'url',
			'action_code' => 301,
			'action_data' => array(
				'page' => '404',
				'url'  => $move['to'],
			),
		);
		$rule    = self::change_rules( static fn() => Red_Item::create( $details ) );
		return $rule instanceof Red_Item ? $rule->get_id() : 0;
	}

	/**
	 * Returns a hash of what a rule matches and does. Redirection respells what it is given, so this is read back.
	 *
	 * @param int $id The rule's id.
	 */
	public static function fingerprint( int $id ): string {
		$rule = Red_Item::get_by_id( $id );
		return md5( (string) wp_json_encode( wp_array_slice_assoc( $rule ? $rule->to_json() : array(), array( 'url', 'match_type', 'action_type', 'action_code', 'action_data' ) ) ) );
	}

	/**
	 * Deletes a move's rule, also while Redirection is not active. Returns false if the database fails.
	 * A rule that a person has edited is theirs. It stays, without the title by which it would be found again.
	 *
	 * @param array $move The move.
	 */
	public static function remove_rule( array $move ): bool {
		global $wpdb;

		// A request may have died before it noted the rule's id.
		$rules = self::rows(
			$wpdb->prepare(
				"SELECT id FROM {$wpdb->prefix}redirection_items WHERE title = %s AND (id = %d OR url IN (%s, %s))",
				self::TITLES[ $move['kind'] ],
				$move['rule'],
				$move['from'],
				rawurldecode( $move['from'] )
			)
		);
		foreach ( $rules as $row ) {
			$rule = self::is_active() ? Red_Item::get_by_id( (int) $row->id ) : false;
			if ( $rule && (int) $row->id === $move['rule'] && self::is_edited( $move ) ) {
				$result = $wpdb->update( "{$wpdb->prefix}redirection_items", array( 'title' => null ), array( 'id' => (int) $row->id ) );
			} else {
				if ( $rule ) {
					self::change_rules( array( $rule, 'delete' ) );
				}
				$result = $wpdb->delete( "{$wpdb->prefix}redirection_items", array( 'id' => (int) $row->id ) );
			}
			if ( false === $result ) {
				return false;
			}
		}
		return true;
	}

	/**
	 * Whether a person has deleted the move's rule, switched it off or edited it.
	 *
	 * @param array $move The move.
	 */
	public static function is_overruled( array $move ): bool {
		return self::is_switched_off( $move ) || self::is_edited( $move );
	}

	/**
	 * Whether a person has deleted the move's rule, or switched it off.
	 *
	 * @param array $move The move.
	 */
	public static function is_switched_off( array $move ): bool {
		if ( ! $move['rule'] || ! self::is_active() ) {
			return false;
		}
		$rule = Red_Item::get_by_id( $move['rule'] );
		return ! $rule || ! $rule->is_enabled();
	}

	/**
	 * Returns the move's rule, if it has one that is on.
	 *
	 * @param array $move The move.
	 * @return Red_Item|null
	 */
	public static function rule_of( array $move ) {
		$rule = $move['rule'] && self::is_active() ? Red_Item::get_by_id( $move['rule'] ) : false;
		return $rule && $rule->is_enabled() ? $rule : null;
	}

	/**
	 * Whether a person has changed what the move's rule matches or does.
	 *
	 * @param array $move The move.
	 */
	public static function is_edited( array $move ): bool {
		return isset( $move['fingerprint'] ) && self::is_active() && self::fingerprint( $move['rule'] ) !== $move['fingerprint'];
	}

	/**
	 * Follows the site's own rules from an address, whether or not Redirection is active or serves them.
	 *
	 * @param Sitemend_Address $from The address.
	 * @return array{url: string, is_firm: bool}|null Where they end, and whether all are switched on and permanent.
	 */
	public static function follow_rules( Sitemend_Address $from ): ?array {
		$found = null;
		for ( $step = 0; $step < 6; $step++ ) {
			$rule = self::plain_rules( $from )[0] ?? null;
			if ( ! $rule || ! preg_match( '~^(https?://|/(?!/))~i', (string) $rule->action_data ) ) {
				return $found;
			}
			$from  = new Sitemend_Address( $rule->action_data );
			$found = array(
				'url'     => '/' === $rule->action_data[0] ? $from->url() : $rule->action_data,
				'is_firm' => ( $found['is_firm'] ?? true ) && 'enabled' === $rule->status && in_array( (int) $rule->action_code, array( 301, 308 ), true ),
			);
			if ( ! Sitemend_Address::is_on_host( $found['url'] ) ) {
				return $found;
			}
		}
		return null;
	}

	/**
	 * Returns where the site's own rules send a visitor on this host, temporary ones too. They apply before any page does.
	 *
	 * @param Sitemend_Address $from The address.
	 */
	public static function next_stop( Sitemend_Address $from ): ?string {
		// A rule without a query may be set to match any.
		$rules = self::is_active() ? array_merge( self::plain_rules( $from ), self::plain_rules( new Sitemend_Address( $from->path ) ) ) : array();
		$url   = (string) ( array_values( wp_list_filter( $rules, array( 'status' => 'enabled' ) ) )[0]->action_data ?? '' );
		return preg_match( '~^/(?!/)~', $url ) || Sitemend_Address::is_on_host( $url ) ? $url : null;
	}

	/**
	 * Lists the rules that redirect exactly this address on no condition. Those that are on come first.
	 *
	 * @param Sitemend_Address $from The address.
	 * @return stdClass[]
	 */
	private static function plain_rules( Sitemend_Address $from ): array {
		global $wpdb;

		$query     = '' === $from->query ? '' : "?$from->query";
		$spellings = array();
		foreach ( array( rtrim( $from->path, '/' ), $from->path_key() ) as $path ) {
			array_push( $spellings, $path . $query, "$path/$query" );
		}
		return self::rows(
			$wpdb->prepare(
				"SELECT status, action_code, action_data FROM {$wpdb->prefix}redirection_items
				WHERE url IN (%s, %s, %s, %s) AND regex = 0 AND match_type = 'url' AND action_type = 'url'
				ORDER BY CASE WHEN status = 'enabled' THEN 0 ELSE 1 END, position, id LIMIT 10",
				...$spellings
			)
		);
	}

	/**
	 * Calls Redirection to change its rules. Whatever goes wrong in there must not break an editor's save.
	 *
	 * @param callable $change The call.
	 * @return mixed What it returns, or null.
	 */
	private static function change_rules( callable $change ) {
		try {
			// Redirection needs this class for any change, and loads it only for wp-admin and the REST API.
			if ( ! class_exists( 'Red_Group' ) && defined( 'REDIRECTION_FILE' ) ) {
				include_once dirname( REDIRECTION_FILE ) . '/models/group.php';
			}
			return $change();
		} catch ( Throwable $error ) {
			error_log( 'sitemend could not change a rule in Redirection: ' . $error->getMessage() ); // phpcs:ignore WordPress.PHP.DevelopmentFunctions
			return null;
		}
	}

	/**
	 * Whether Redirection has made its tables on this site. It notes their version once it has.
	 */
	private static function has_tables(): bool {
		$options = get_option( 'redirection_options' );
		return is_array( $options ) && ! empty( $options['database'] );
	}

	/**
	 * Reads from Redirection's tables, which someone may have dropped.
	 *
	 * @param string $sql The prepared query.
	 * @return stdClass[]
	 */
	private static function rows( string $sql ): array {
		global $wpdb;

		if ( ! self::has_tables() ) {
			return array();
		}
		$was_quiet = $wpdb->suppress_errors();
		$rows      = $wpdb->get_results( $sql ); // phpcs:ignore WordPress.DB.PreparedSQL
		$wpdb->suppress_errors( $was_quiet );
		return (array) $rows;
	}
}
