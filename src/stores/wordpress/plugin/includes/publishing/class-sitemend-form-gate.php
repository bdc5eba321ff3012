<?php
/**
 * Refuses a publication from the classic editor, quick edit, bulk edit or XML-RPC.
 *
 * @package sitemend
 */

/**
 * Guards the saves whose author can be told of a refusal. One that other code makes goes ahead, and is checked afterwards.
 */
final class Sitemend_Form_Gate {
	/**
	 * Whether an XML-RPC method that saves a post is running.
	 *
	 * @var bool
	 */
	private static bool $is_remote_save = false;

	/**
	 * Whether this request has refused the classic editor's post.
	 *
	 * @var bool
	 */
	private static bool $has_refused = false;

	/**
	 * Notes which XML-RPC method has begun.
	 *
	 * @param string $method Its name.
	 */
	public static function note_remote_call( $method ): void {
		self::$is_remote_save = (bool) preg_match( '/\.(new|edit|publish)(Post|Page)$/', (string) $method );
	}

	/**
	 * Returns the columns that may be saved, or ends a request whose sender keeps the text.
	 *
	 * @param array $columns All of the post's columns, with slashes.
	 * @param array $given   What the caller gave, before WordPress filled in the slug and the dates.
	 */
	public static function guard( $columns, $given = array() ) {
		$id     = (int) ( $given['ID'] ?? 0 );
		$sender = self::sender_of( $id );
		if ( null === $sender ) {
			return $columns;
		}
		$stored = $id ? get_post( $id ) : null;
		$errors = Sitemend_Post_Lint::refusing_errors( new Sitemend_Draft( $stored, wp_unslash( $columns ) ) );
		if ( ! $errors ) {
			return $columns;
		}
		if ( 'xml-rpc' === $sender ) {
			wp_die( Sitemend_Finding_Text::refusal( $errors ), '', array( 'response' => 422 ) );
		}
		if ( 'quick-edit' === $sender ) {
			// The form shows an answer with status 200 below its fields, and stays open.
			wp_die( esc_html( __( 'Nothing was saved.', 'sitemend' ) . ' ' . Sitemend_Finding_Text::refusal( $errors ) ) );
		}
		self::$has_refused = true;
		Sitemend_Classic_Notice::remember_refusal( $id, $errors );
		if ( 'editor' === $sender ) {
			if ( ! in_array( $stored->post_status, array( 'publish', 'future' ), true ) ) {
				return self::unpublished( $columns, $given, $stored );
			}
			Sitemend_Held_Text::hold( $stored, wp_unslash( $columns ) );
		}
		$kept = array_merge( array_values( Sitemend_Draft::COLUMNS ), array( 'post_status', 'post_date', 'post_date_gmt' ) );
		// A bulk edit has no field for the slug or the date. WordPress has made them up for the publication.
		if ( 'bulk-edit' === $sender ) {
			$kept[] = 'post_name';
		}
		return wp_slash( wp_array_slice_assoc( get_object_vars( $stored ), $kept ) ) + $columns;
	}

	/**
	 * Lets go of a held text once the form that showed it has been saved.
	 *
	 * @param int $id The post that was saved.
	 */
	public static function release_held_text( $id ): void {
		if ( ! self::$has_refused && isset( $_POST[ Sitemend_Held_Text::FORM_FIELD ] ) && 'editor' === self::sender_of( (int) $id ) ) {
			Sitemend_Held_Text::release( (int) $id );
		}
	}

	/**
	 * Keeps WordPress from saying "Post updated" after a refusal.
	 *
	 * @param string $location Where the browser goes after the save.
	 */
	public static function without_success_message( $location ) {
		return self::$has_refused ? remove_query_arg( 'message', $location ) : $location;
	}

	/**
	 * Says which form or client is saving this post, if one is. WordPress has checked its nonce or login by now.
	 *
	 * @param int $id The post's number, or 0 for a new one.
	 */
	private static function sender_of( int $id ): ?string {
		if ( self::$is_remote_save ) {
			return 'xml-rpc';
		}
		if ( ! $id || ! is_admin() ) {
			return null;
		}
		$action = (int) ( $_POST['post_ID'] ?? 0 ) === $id ? $_POST['action'] ?? '' : '';
		// The block editor sends its meta boxes that way, after the REST API has saved the post.
		if ( 'editpost' === $action && ! isset( $_GET['meta-box-loader'] ) ) {
			return 'editor';
		}
		if ( 'inline-save' === $action ) {
			return 'quick-edit';
		}
		return isset( $_REQUEST['bulk_edit'] ) && in_array( $id, wp_parse_id_list( $_REQUEST['post'] ?? array() ), true ) ? 'bulk-edit' : null;
	}

	/**
	 * Returns the columns with the author's text, and with the status that the post had.
	 *
	 * @param array   $columns All of the post's columns, with slashes.
	 * @param array   $given   What the caller gave.
	 * @param WP_Post $stored  The post as it is now.
	 */
	private static function unpublished( array $columns, array $given, WP_Post $stored ): array {
		$columns['post_status'] = 'auto-draft' === $stored->post_status ? 'draft' : $stored->post_status;
		if ( in_array( $columns['post_status'], array( 'draft', 'pending' ), true ) ) {
			// The slug and the date are still to come from the title and the day of the real publication.
			if ( empty( $given['post_name'] ) ) {
				$columns['post_name'] = '';
			}
			if ( in_array( $given['post_date_gmt'] ?? '', array( '', Sitemend_Draft::NO_DATE ), true ) ) {
				$columns['post_date_gmt'] = Sitemend_Draft::NO_DATE;
			}
		}
		return $columns;
	}
}
